"""`--report` for a batch: where its index goes, and what it lists."""

import os
from collections.abc import Sequence
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import console, paths
from gpdenoise.cli.results import FileResult
from gpdenoise.report.index_page import is_index, write_index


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


def make_index(path: Path, results: Sequence[FileResult], overwrite: bool) -> None:
    """Write the index, or bring up to date one that an earlier run wrote."""
    if os.path.lexists(path) and not is_index(path):
        paths.Guard(result.job.source for result in results).check_replaceable(path)
        if not overwrite:
            raise io.FileError("exists; add --overwrite to replace it")
    failures = {
        _absolute(result.job.report_target): (
            console.printable(result.job.source.name),
            console.printable(result.failure.for_sharing),
        )
        for result in results
        if result.failure
    }
    reports = (_absolute(result.job.report_target) for result in results)
    if write_index(_absolute(path), reports, failures, overwrite=overwrite):
        console.say(path, "the index of the reports")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links are to stay as they are)
