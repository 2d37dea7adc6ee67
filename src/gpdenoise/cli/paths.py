"""Which files are read, and where each one's output goes."""

import errno
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

from gpdenoise import io
from gpdenoise.cli.console import say

MARK = ".denoised"
_MOST_NAMED, _NAMED_OF_A_KIND = 50, 5


def is_folder(path: Path) -> bool:
    """A folder of files, which a Zarr store is not."""
    # Path.is_dir raises on a forbidden path, which should fail later, as that one file.
    return os.path.isdir(path) and not io.is_zarr(path)  # noqa: PTH112


def is_image(path: Path) -> bool:
    return os.path.isfile(path) or io.is_zarr(path)  # noqa: PTH113


def size(path: Path) -> int:
    """Bytes on disk, or zero if they cannot be counted."""
    with suppress(OSError):
        return sum(item.stat().st_size for item in (path.rglob("*") if path.is_dir() else [path]))
    return 0


def report_of(output: Path) -> Path:
    """The whole name stays, so that a.png and a.jpg each have a page."""
    return output.with_name(f"{output.name}.html")


def distinct(inputs: Sequence[Path]) -> list[Path]:
    return list({os.path.realpath(path): path for path in inputs}.values())


def named(path: Path) -> Path:
    """The same file or folder, by a path that ends in its name."""
    return path.resolve() if path.name in ("", "..") else path


def beside(path: Path) -> Path:
    """Where an input's output goes without -o."""
    path = io.as_output(named(path))
    stem, suffix = (path.name, "") if is_folder(path) else io.split_name(path)
    return path.parent / (stem + MARK + suffix)


class Job(NamedTuple):
    source: Path
    target: Path
    volume: str = ""
    """A digest of all the slices, if the source is one of them."""
    stale: tuple[Path, ...] = ()
    """Error bars and reports that describe the output that is to be replaced."""
    is_wanted: bool = True
    """False for a slice that is read only for the sake of its neighbours."""

    @property
    def std_target(self) -> Path:
        stem, suffix = io.split_name(self.target)
        format = io.format_of(self.target)
        holds_floats = format and format.types is None
        return self.target.with_name(f"{stem}.std{suffix if holds_floats else '.tif'}")

    @property
    def report_target(self) -> Path:
        return report_of(self.target)

    def targets(self, *, std: bool, report: bool) -> dict[str, Path]:
        targets = {"output": self.target} | ({"std": self.std_target} if std else {})
        return targets | ({"report": self.report_target} if report else {})

    def absolute(self) -> Job:
        stale = tuple(path.absolute() for path in self.stale)
        return self._replace(
            source=self.source.absolute(), target=self.target.absolute(), stale=stale
        )


def images_in(folder: Path, *, without: Path | None = None) -> list[Path]:
    """The images under a folder, relative to it. Hidden names and the folder `without` are left."""
    images: list[Path] = []
    others: list[Path] = []
    for top, folders, names in os.walk(folder, onerror=lambda e: images.append(Path(e.filename))):
        inner = [Path(top, name) for name in folders if not name.startswith(".")]
        inner = [path for path in inner if not without or not _same(path, without)]
        images.extend(filter(io.is_zarr, inner))
        folders[:] = [path.name for path in inner if not io.is_zarr(path)]
        for path in (Path(top, name) for name in names if not name.startswith(".")):
            is_named = io.format_of(path) or (io.is_dicom(path) and path.name != "DICOMDIR")
            # A broken link should fail aloud, but a pipe or a socket was never an image.
            is_file = os.path.isfile(path) or not os.path.exists(path)  # noqa: PTH110, PTH113
            (images if is_named and is_file else others).append(path)
    if others:
        say(folder, f"skipped {len(others)} file(s) that are not images: {_listed(others, folder)}")
    # A folder that cannot be listed stays in the list, to fail like a file that cannot be read.
    return sorted(path.relative_to(folder) for path in images)


def _listed(files: list[Path], folder: Path) -> str:
    """Their names; or, of very many, a few of each kind."""
    kinds = defaultdict(list)
    for path in sorted(files):
        kinds[io.split_name(path)[1].lower()].append(str(path.relative_to(folder)))
    shown = _MOST_NAMED if len(files) <= _MOST_NAMED else _NAMED_OF_A_KIND
    return ", ".join(
        ", ".join(names[:shown]) + f" and {len(names) - shown} like them" * (len(names) > shown)
        for names in kinds.values()
    )


def plan(inputs: Sequence[Path], output: str | None) -> Iterator[Job]:
    """Pair each input file with its output. A folder without images is a job that fails."""
    inputs = distinct(inputs)
    out = Path(output) if output else None
    is_store = out and io.format_of(out) is io.ZARR
    if output and out and (is_store or not (output.endswith(("/", os.sep)) or is_folder(out))):
        one_file = len(inputs) == 1 and not is_folder(inputs[0])
        if one_file and (format := io.format_of(out)):
            if format.written_as:
                raise click.UsageError(
                    f"-o {output!r}: {format.name} is only read; write to a {format.written_as}"
                )
            yield Job(inputs[0], out)
            return
        if one_file and out.suffix:
            raise click.UsageError(
                f"-o {output!r} is not named as {io.FORMAT_NAMES}; end it with / for a folder"
            )
        if io.format_of(out) or os.path.lexists(out):
            raise click.UsageError(f"-o {output!r} names a file; give a folder")
    for path in inputs:
        target = out / io.as_output(named(path)).name if out else beside(path)
        if not is_folder(path):
            yield Job(path, target)
            continue
        root = out if out and len(inputs) == 1 else target
        for name in images_in(path, without=out) or [Path()]:
            yield Job(path / name, io.as_output(root / name))


class Guard:
    """Keeps a run from writing over its own inputs and outputs, by any of their names."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        real = [Path(os.path.realpath(path)) for path in inputs]
        self._inputs = set(map(_identity, real)) - {None}
        self._holders = set(map(_identity, {up for path in real for up in path.parents}))
        self._stores = set(filter(io.is_zarr, real))
        self._claims: dict[str, dict[Path, Path]] = {}

    def claim(self, target: Path, source: Path) -> None:
        real = Path(os.path.realpath(target.parent), target.name)
        if self._stores.intersection(real.parents):
            raise io.FileError(target, " is inside an input; choose another -o")
        try:
            real.lstat()
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:  # Say so now, and not after the work.
                raise OSError(error.errno, error.strerror, str(target)) from error
        claims = self._claims.setdefault(str(real).casefold(), {})
        claims.setdefault(real, source)
        for other, owner in claims.items():
            if other == real and owner == source:
                break
            if other == real or _ignores_case(real):
                raise io.FileError(target, " is the output of ", owner, "; choose another -o")

    def is_input(self, path: Path) -> bool:
        return _identity(path) in self._inputs

    def check_replaceable(self, target: Path) -> None:
        if self.is_input(target):
            raise io.FileError(target, " is an input; choose another -o")
        if is_folder(target) or (io.is_zarr(target) and _identity(target) in self._holders):
            raise io.FileError(target, " is a folder of other files; choose another -o")


def existing_folder(path: Path) -> Path:
    """The nearest one above `path`."""
    return next(folder for folder in path.absolute().parents if folder.exists())


def _ignores_case(path: Path) -> bool:
    """Whether the disk that would hold `path` takes A and a for one name."""
    with tempfile.NamedTemporaryFile(prefix=".Case", dir=existing_folder(path)) as file:
        probe = Path(file.name)
        return probe.with_name(probe.name.lower()).exists()


def _identity(path: Path) -> tuple[int, int] | None:
    """What links, and spellings that differ only in case, have in common."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _same(first: Path, second: Path) -> bool:
    return _identity(first) == _identity(second)


def read(path: Path, **options: Any) -> io.Document:
    """Read a file that `plan` or `images_in` listed."""
    if is_folder(path):
        list(path.iterdir())  # This raises if the folder only cannot be listed.
        raise io.FileError("has no image files; check the path")
    return io.read(path, **options)
