"""`gpdenoise INPUT...`: decide what is left to do, and do it here or on a cluster."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from gpdenoise import io
from gpdenoise.cli import console, denoise, paths
from gpdenoise.cli.cluster import Cluster, connected
from gpdenoise.cli.denoise import Task, Unit
from gpdenoise.cli.settings import Settings
from gpdenoise.io.streams import in_background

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
    try:
        settings = settings.loaded()
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="'--model'") from error
    tasks = _surveyed(jobs, settings)
    units = [unit for unit in _units(tasks, settings) if not all(task.is_done for task in unit)]
    label = jobs[0].source.name if len(jobs) == 1 else f"{len(jobs)} files"
    with connected(scheduler) as cluster, console.progress_bar(label) as bar:
        if finished := sum(task.is_done for task in tasks):
            console.say(label, f"{finished} output(s) already made with these settings")
        _work(units, settings, cluster, bar)
    records = [task.record for task in tasks]
    if as_json:
        console.print_json(records)
    return console.exit_status(records)


def _surveyed(jobs: list[paths.Job], settings: Settings) -> list[Task]:
    """The tasks, with those that are done or refused marked. Other settings stop the run."""
    guard = paths.Guard(job.source for job in jobs)
    tasks = [Task(job, {"input": job.source}) for job in jobs]
    for task in tasks:
        source, targets = task.job.source, task.job.targets(std=settings.std)
        if not paths.is_image(source):  # Reading has the better message.
            continue
        try:
            for target in targets.values():
                guard.claim(target, source)
            found = [_is_finished(target, source, settings, guard) for target in targets.values()]
            if all(found):
                task.is_done = True
                task.record |= targets | {"skipped": True}
        except (io.FileError, OSError) as error:
            task.record["error"] = console.explain(error, source)
            console.say(source, task.record["error"])
            if isinstance(error, _OtherSettingsError):
                return [task]
    # A pattern such as *.png takes in the outputs of the run before.
    outputs = {t for task in tasks if task.is_done for t in task.job.targets(std=True).values()}
    return [task for task in tasks if task.job.source not in outputs]


def _is_finished(target: Path, source: Path, settings: Settings, guard: paths.Guard) -> bool:
    if not os.path.lexists(target):
        return False
    comments = "" if settings.overwrite else io.comments(target)
    if comments and str(settings.history(source)) in comments:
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


def _work(
    units: list[Unit], settings: Settings, cluster: Cluster | None, bar: Callable[[int, int], None]
) -> None:
    weights = {id(unit): 1 + sum(paths.size(task.job.source) for task in unit) for unit in units}
    total, done = sum(weights.values()), 0

    def computed(unit: Unit) -> Unit:
        nonlocal done
        progress = console.share_of(bar, done, weights[id(unit)], total)
        done += weights[id(unit)]
        return denoise.compute(unit, settings, progress, cluster)

    if cluster:
        # A stack's blocks are spread over the workers. Any other file goes whole to one of them.
        whole = [unit for unit in units if not _is_stack_on_disk(unit[0].job.source)]
        units = [unit for unit in units if _is_stack_on_disk(unit[0].job.source)]
        for unit in _on_workers(whole, settings, cluster):
            _report(unit, settings)
            done += weights[id(unit)]
            bar(done, total)
    loaded = in_background(
        partial(denoise.load, settings=settings, stream_all=bool(cluster)), units
    )
    saved = in_background(
        lambda unit: _report(denoise.save(unit, settings), settings), map(computed, loaded)
    )
    for _ in saved:
        pass


def _is_stack_on_disk(path: Path) -> bool:
    format = io.format_of(path)
    is_large = format and format.stream and paths.size(path) > io.STREAM_ABOVE
    return bool(is_large) or io.is_zarr(path)


def _on_workers(units: list[Unit], settings: Settings, cluster: Cluster) -> Iterator[Unit]:
    """Each unit, as it is finished. Workers have their own working folders."""
    sent = [[replace(task, job=task.job.absolute()) for task in unit] for unit in units]
    for index, future in cluster.map_as_done(partial(denoise.process, settings), sent):
        for position, task in enumerate(units[index]):
            with console.recording_failure(task.job.source, task.record):
                result = future.result()[position]
                task.record |= result.record
                task.noise_words, task.seconds = result.noise_words, result.seconds
        yield units[index]


def _report(unit: Unit, settings: Settings) -> None:
    for task in unit:
        record, targets = task.record, task.job.targets(std=settings.std)
        if "error" in record:
            console.say(task.job.source, record["error"])
        elif not task.is_done:
            record |= targets | {"seconds": round(task.seconds, 3)}
            written = " and ".join(map(str, targets.values()))
            line = f"{task.noise_words}, {task.seconds:.1f} s -> {written}"
            console.say(task.job.source, "; ".join([line, *record["notes"]]))
