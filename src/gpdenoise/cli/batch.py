"""`gpdenoise INPUT...`: decide what is left to do, and say how it went."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import click

from gpdenoise import io
from gpdenoise.cli import console, paths
from gpdenoise.cli.cluster import connected
from gpdenoise.cli.denoise import Task, Unit
from gpdenoise.cli.report_index import index_path, make_index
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
    tasks, is_stopped = _surveyed(jobs, settings)
    units = [unit for unit in _units(tasks, settings) if not all(task.is_done for task in unit)]
    label = jobs[0].source.name if len(jobs) == 1 else f"{len(jobs)} files"
    with connected(scheduler) as cluster, console.progress_bar(label) as bar:
        if finished := sum(task.is_done for task in tasks):
            console.say(label, f"{finished} output(s) already made with these settings")
        work(units, settings, cluster, bar)
    records = [task.record for task in tasks]
    if as_json:
        console.print_json(records)
    if index and not is_stopped:
        outcomes = [(task.job, task.record) for task in tasks]
        records.append(make_index(index, outcomes, overwrite=settings.overwrite))
    return console.exit_status(records)


def _surveyed(jobs: list[paths.Job], settings: Settings) -> tuple[list[Task], bool]:
    """The tasks, marked if done or refused, and whether other settings have stopped the run."""
    guard = paths.Guard(job.source for job in jobs)
    tasks = [Task(job, {"input": job.source}) for job in jobs]
    outputs: set[Path] = set()
    for task in tasks:
        source, targets = task.job.source, settings.targets(task.job)
        if not paths.is_image(source):  # Reading has the better message.
            continue
        try:
            for target in targets.values():
                guard.claim(target, source)
            history = cache(partial(settings.history, source))  # It reads the whole input.
            found = [t for t in targets.values() if _is_finished(t, history, settings, guard)]
            if found:
                outputs.update(task.job.targets(std=True, report=True).values())
            if len(found) == len(targets):
                task.is_done = True
                task.record |= targets | {"skipped": True}
        except (io.FileError, OSError) as error:
            task.record["error"] = console.explain(error, source)
            console.say(source, task.record["error"])
            if isinstance(error, _OtherSettingsError):
                return [task], True
    # A pattern such as *.png takes in the outputs of the run before.
    return [task for task in tasks if task.job.source not in outputs], False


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
        raise io.FileError(f"{target} was made from other data; add --overwrite to replace it")
    if _RECORD.search(comments):
        raise _OtherSettingsError(
            f"{target} was made with other settings, so nothing was done; "
            "add --overwrite to replace it, or choose another -o"
        )
    raise io.FileError(f"{target} exists; add --overwrite to replace it")


def _units(tasks: list[Task], settings: Settings) -> Iterator[Unit]:
    """Each file alone, but the slices of a DICOM volume together."""
    usable = {task.job.source: task for task in tasks if "error" not in task.record}
    volumes = [] if settings.axes else io.volumes(list(usable))
    volume_of = {path: volume for volume in volumes for path in volume}
    for path in list(usable):
        if path in usable:
            yield [usable.pop(member) for member in volume_of.get(path, [path])]
