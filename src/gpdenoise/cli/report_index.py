"""`--report` for a batch: where its index goes, and what that may say of a failure."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import console, paths
from gpdenoise.report.index_page import is_index, write_index

# A library's own words may quote a file's metadata.
_QUOTED = re.compile(
    r"(?<=^unexpected).*(?=; please report)| \(.*\)(?=; (?:copy or export|check the))", re.DOTALL
)
_FOLDERS = re.compile(r"[^\s'\"(]*[/\\](?=\S)")


def index_path(inputs: Sequence[Path], output: str | None) -> Path | None:
    """None for a single file, which needs no index."""
    inputs = paths.distinct(inputs)
    if len(inputs) == 1 and not paths.is_folder(inputs[0]):
        return None
    if output:
        return Path(output, "index.html")
    if len(inputs) == 1:
        return paths.beside(inputs[0]) / "index.html"
    # This folder is the user's, and may have an index.html of its own.
    folders = {paths.beside(path).parent for path in inputs}
    return (folders.pop() if len(folders) == 1 else Path()) / f"index{paths.MARK}.html"


def make_index(
    path: Path, outcomes: Sequence[tuple[paths.Job, console.Record]], *, overwrite: bool
) -> console.Record:
    """Write the index, or bring up to date one that an earlier run wrote."""
    record, jobs = console.Record(), [job for job, _ in outcomes]
    with console.reporting_failure(path, record):
        if os.path.lexists(path) and not is_index(path):
            paths.Guard(job.source for job in jobs).check_replaceable(path)
            if not overwrite:
                raise io.FileError("exists; add --overwrite to replace it")
        failed = [(job, outcome["error"]) for job, outcome in outcomes if "error" in outcome]
        folders = _folders_of(name for job in jobs for name in job) if failed else []
        failures = {
            _absolute(job.report_target): (
                console.printable(job.source.name),
                console.printable(_without_paths(error, folders)),
            )
            for job, error in failed
        }
        reports = (_absolute(job.report_target) for job in jobs)
        if write_index(_absolute(path), reports, failures, overwrite=overwrite):
            console.say(path, "the index of the reports")
    return record


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links are to stay as they are)


def _folders_of(files: Iterable[Path]) -> list[str]:
    """Every spelling of the folders above these files, longest first."""
    given = {path.parent for path in files}
    spelled = {form for path in given for form in (path, _absolute(path), path.resolve())}
    folders = {f"{up}{os.sep}" for path in spelled for up in (path, *path.parents) if up.name}
    return sorted(folders, key=len, reverse=True)


def _without_paths(error: str, folders: Sequence[str]) -> str:
    error = _QUOTED.sub("", error).replace("unexpected;", "unexpected failure;")
    for folder in folders:  # These may hold spaces, at which the pattern would stop.
        error = error.replace(folder, "")
    return _FOLDERS.sub("", error)
