"""What earlier runs have left: outputs that are finished, outdated or changed."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import paths
from gpdenoise.cli.paths import Job
from gpdenoise.cli.settings import Settings, key_of
from gpdenoise.report import pages

_REMEDY = "; add --overwrite to replace it"


class OtherSettingsError(io.FileError):
    pass


def history_of(output: Path) -> io.History | None:
    """The last record in an output, or in a report."""
    if not paths.is_image(output):
        return None
    if output.suffix == ".html":
        return io.History.last_in(str(pages.summary_of(output).get("history")))
    return io.history_of(output)


def _is_intact(output: Path, history: io.History) -> bool:
    if output.suffix == ".html":
        return output.read_bytes().rstrip().endswith(b"</html>")
    return io.is_intact(output, history)


def is_made(output: Path, history: io.History) -> bool:
    found = history_of(output)
    return bool(found and found.is_of_same_work(history) and _is_intact(output, found))


def is_finished(
    target: Path, history: Callable[[], io.History], settings: Settings, guard: paths.Guard
) -> bool:
    """Whether there is nothing left to do. What is in the way, and may not go, is an error."""
    if not os.path.lexists(target):
        return False
    if not settings.overwrite and is_made(target, history()):
        return True
    guard.check_replaceable(target)
    if settings.overwrite:
        return False
    if not (found := history_of(target)):
        raise io.FileError(target, " exists", _REMEDY)
    if found.settings != settings.text:
        raise OtherSettingsError(
            target,
            " was made with other settings or another version, so nothing was done",
            f"{_REMEDY}, or choose another -o",
        )
    if found.key != history().key:
        raise io.FileError(target, " was made from other data", _REMEDY)
    raise io.FileError(target, " has been changed or cut short since it was made", _REMEDY)


def stale_companions(
    job: Job, history: Callable[[], io.History], settings: Settings, guard: paths.Guard
) -> tuple[Path, ...]:
    """The error bars and report that this run would leave beside an output they do not describe."""
    stale = []
    for kind, path in job.targets(std=True, report=True).items():
        found = None if kind in settings.targets(job) or guard.is_input(path) else history_of(path)
        if not found or found.is_of_same_work(history()):
            continue
        # Error bars of this name may be those of a.jpg, where this is a.png.
        is_own = kind == "report" or found.key == key_of(found.settings, job)
        if is_own or found.is_of_same_work(history_of(job.target)):
            stale.append(path)
    if stale and not settings.overwrite:
        raise io.FileError(stale[0], " is of an earlier output; add --overwrite to remove it")
    return tuple(stale)


def outputs_among(jobs: Sequence[Job]) -> set[Path]:
    """The inputs that were made from other inputs, which a pattern such as *.png takes in."""
    others = (job for job in jobs if job.source != job.target and paths.is_image(job.source))
    makers = {path: job for job in others for path in job.targets(std=True, report=True).values()}
    fewest: dict[str, int] = {}
    for job in sorted(jobs, key=lambda job: _marks(job.source)):
        fewest.setdefault(_unmarked(job.source), _marks(job.source))

    def is_output(path: Path) -> bool:
        if _marks(path) > fewest[_unmarked(path)]:
            return bool(history_of(path))
        found = history_of(path) if path in makers else None
        return bool(found and found.key == key_of(found.settings, makers[path]))

    return set(filter(is_output, (job.source for job in jobs)))


def _marks(path: Path) -> int:
    return str(path).count(paths.MARK)


def _unmarked(path: Path) -> str:
    """What an input and all of its outputs share: the path, less marks and suffixes."""
    path = path.with_suffix("") if path.suffix == ".html" else path
    stem = io.split_name(path)[0].removesuffix(".std")
    return str(path.parent / stem).replace(paths.MARK, "")
