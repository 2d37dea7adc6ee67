"""Which files are read, and where each one's output goes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from gpdenoise import io
from gpdenoise.cli.console import say

MARK = ".denoised"
# Path.is_dir raises on a forbidden path, which should fail later, as that one file.
is_folder = os.path.isdir


class Job(NamedTuple):
    source: Path
    target: Path

    @property
    def std_target(self) -> Path:
        stem, suffix = io.split_name(self.target)
        tiff_suffix = suffix if io.format_of(self.target) is io.TIFF else ".tif"
        return self.target.with_name(f"{stem}.std{tiff_suffix}")


def images_in(folder: Path, *, without: Path | None = None) -> list[Path]:
    """The images under a folder, relative to it. Hidden names and the folder `without` are left."""
    images: list[Path] = []
    others = 0
    for top, folders, names in os.walk(folder, onerror=lambda e: images.append(Path(e.filename))):
        inner = [Path(top, name) for name in folders if not name.startswith(".")]
        folders[:] = [path.name for path in inner if not without or not _same(path, without)]
        for path in (Path(top, name) for name in names if not name.startswith(".")):
            if io.format_of(path):
                images.append(path)
            else:
                others += 1
    if others:
        say(folder, f"skipped {others} file(s) not named as {io.FORMAT_NAMES}")
    # A folder that cannot be listed stays in the list, to fail like a file that cannot be read.
    return sorted(path.relative_to(folder) for path in images)


def plan(inputs: Sequence[Path], output: str | None) -> Iterator[Job]:
    """Pair each input file with its output. A folder without images is a job that fails."""
    inputs = list({os.path.realpath(path): path for path in inputs}.values())
    out = Path(output) if output else None
    if output and out and not (output.endswith(("/", os.sep)) or is_folder(out)):
        one_file = len(inputs) == 1 and not is_folder(inputs[0])
        if one_file and io.format_of(out):
            yield Job(inputs[0], out)
            return
        if one_file and out.suffix:
            raise click.UsageError(
                f"-o {output!r} is not named as {io.FORMAT_NAMES}; end it with / for a folder"
            )
        if io.format_of(out) or os.path.lexists(out):
            raise click.UsageError(f"-o {output!r} names a file; give a folder")
    for path in inputs:
        if not is_folder(path):
            stem, suffix = io.split_name(path)
            yield Job(path, out / path.name if out else path.parent / (stem + MARK + suffix))
            continue
        named = path.resolve() if path.name in ("", "..") else path
        if out is None:
            root = named.parent / (named.name + MARK)
        else:
            root = out if len(inputs) == 1 else out / named.name
        for name in images_in(path, without=out) or [Path()]:
            yield Job(path / name, root / name)


class Guard:
    """Keeps a run from writing over its own inputs and outputs, by any of their names."""

    def __init__(self, inputs: Iterable[Path], *, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._protected = {_identity(path): "an input" for path in inputs}

    def check(self, target: Path) -> None:
        if not os.path.lexists(target):
            return
        identity = _identity(target)
        if identity and identity in self._protected:
            raise io.FileError(f"{target} is {self._protected[identity]}; choose another -o")
        if not self._overwrite:
            raise io.FileError(f"{target} exists; add --overwrite to replace it")

    def claim(self, target: Path, source: Path) -> None:
        self._protected[_identity(target)] = f"the output of {source}"


def _identity(path: Path) -> tuple[int, int] | None:
    """What links, and spellings that differ only in case, have in common."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _same(first: Path, second: Path) -> bool:
    return _identity(first) == _identity(second)


def read(path: Path) -> io.Document:
    """Read a file that `plan` or `images_in` listed."""
    if is_folder(path):
        list(path.iterdir())  # This raises if the folder only cannot be listed.
        raise io.FileError(f"has no {io.FORMAT_NAMES} files; check the path")
    return io.read(path)
