"""`gpdenoise INPUT...`: decide what is left to do, and say how it went."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click

from gpdenoise import io
from gpdenoise.cli import console, paths
from gpdenoise.cli.cluster import connected
from gpdenoise.cli.denoise import Unit
from gpdenoise.cli.failures import Failure, attempt_aloud, exit_status, explain
from gpdenoise.cli.paths import Job
from gpdenoise.cli.report_index import index_path, make_index
from gpdenoise.cli.results import FileResult
from gpdenoise.cli.settings import Settings
from gpdenoise.cli.work import work
from gpdenoise.report.index_page import is_index

_RECORD = re.compile(r"gpdenoise \S+ model=[\w%=,:.~ -]*? key=")


class _OtherSettingsError(io.FileError):
    pass


def run(
    inputs: Sequence[Path],
    output: str | None,
    settings: Settings,
    *,
    scheduler: str | None,
    as_json: bool,
) -> int:
    jobs = list(paths.plan(inputs, output))
    index = index_path(inputs, output) if settings.report else None
    if index and is_index(index):  # A pattern such as * takes it in.
        jobs = [job for job in jobs if job.source != index]
    try:
        settings = settings.loaded()
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="'--model'") from error
    label = jobs[0].source.name if len(jobs) == 1 else f"{len(jobs)} files"
    jobs, settled, is_stopped = _surveyed(jobs, settings)
    skipped = {job for job, result in settled.items() if result.is_skipped}
    # A slice that is finished is still read, for the sake of any neighbours that are not.
    usable = [job for job in jobs if job in skipped or job not in settled]
    units = [unit for unit in _units(usable, settings) if not skipped.issuperset(unit)]

    def is_news(result: FileResult) -> bool:
        return bool(result.failure) or result.job not in skipped

    def tell(result: FileResult) -> None:
        if is_news(result):
            console.say(result.job.source, result.line(settings.targets(result.job)))

    with connected(scheduler) as cluster, console.progress_bar(label) as bar:
        if skipped:
            console.say(label, f"{len(skipped)} output(s) already made with these settings")
        made = work(units, settings, cluster, bar, tell)
    by_job = settled | {result.job: result for result in made if is_news(result)}
    results = [by_job[job] for job in jobs]
    if as_json:
        console.print_json([result.record(settings.targets(result.job)) for result in results])
    failures = [result.failure for result in results]
    if index and not is_stopped:
        failures.append(attempt_aloud(index, make_index, index, results, settings.overwrite))
    return exit_status(failures)


class _Survey(NamedTuple):
    jobs: list[Job]
    settled: dict[Job, FileResult]  # those that are finished already, or refused
    is_stopped: bool  # by an output that has other settings


def _surveyed(jobs: list[Job], settings: Settings) -> _Survey:
    guard = paths.Guard(job.source for job in jobs)
    settled: dict[Job, FileResult] = {}
    outputs: set[Path] = set()
    for job in jobs:
        source, targets = job.source, settings.targets(job)
        if not paths.is_image(source):  # Reading has the better message.
            continue
        try:
            for target in targets.values():
                guard.claim(target, source)
            history = cache(partial(settings.history, source))  # It reads the whole input.
            found = [t for t in targets.values() if _is_finished(t, history, settings, guard)]
            if found:
                outputs.update(job.targets(std=True, report=True).values())
            if len(found) == len(targets):
                settled[job] = FileResult(job, is_skipped=True)
        except (io.FileError, OSError) as error:
            settled[job] = FileResult(job, Failure(explain(error, source)))
            console.say(source, settled[job].failure)
            if isinstance(error, _OtherSettingsError):
                return _Survey([job], {job: settled[job]}, is_stopped=True)
    # A pattern such as *.png takes in the outputs of the run before.
    kept = [job for job in jobs if job.source not in outputs]
    return _Survey(kept, {job: settled[job] for job in kept if job in settled}, is_stopped=False)


def _is_finished(
    target: Path, history: Callable[[], io.History], settings: Settings, guard: paths.Guard
) -> bool:
    if not os.path.lexists(target):
        return False
    comments = "" if settings.overwrite else paths.comments(target)
    if comments and str(history()) in comments:
        return True
    guard.check_replaceable(target)
    if settings.overwrite:
        return False
    if f"{settings.text} key=" in comments:
        raise io.FileError(target, " was made from other data; add --overwrite to replace it")
    if _RECORD.search(comments):
        raise _OtherSettingsError(
            target,
            " was made with other settings, so nothing was done; "
            "add --overwrite to replace it, or choose another -o",
        )
    raise io.FileError(target, " exists; add --overwrite to replace it")


def _units(jobs: list[Job], settings: Settings) -> list[Unit]:
    """Each file alone, but the slices of a DICOM volume together."""
    by_source = {job.source: job for job in jobs}
    volumes = [] if settings.axes else io.volumes(list(by_source))
    units = (tuple(by_source[path] for path in volume) for volume in volumes)
    unit_of = {job: unit for unit in units for job in unit}
    in_order = (unit_of.get(job, (job,)) for job in jobs)
    return list({unit[0]: unit for unit in in_order}.values())
