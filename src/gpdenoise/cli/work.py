"""Share out the files of a run: among threads, processes or a cluster's workers."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import console, denoise, images, paths
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.denoise import Unit
from gpdenoise.cli.processes import in_processes
from gpdenoise.cli.settings import Settings
from gpdenoise.engine.progress import Progress, share_of
from gpdenoise.engine.threads import core_count
from gpdenoise.io.streams import in_background

_SMALL_BYTES = 2**18
_SLOW_TO_READ_BYTES = 2**21
FILES_PER_PROCESS = 200  # Fewer would not repay its start.


def work(units: list[Unit], settings: Settings, cluster: Cluster | None, bar: Progress) -> None:
    weights = {id(unit): 1 + sum(paths.size(task.job.source) for task in unit) for unit in units}
    total, done = sum(weights.values()), 0

    def computed(unit: Unit) -> Unit:
        nonlocal done
        progress = share_of(bar, done, weights[id(unit)], total)
        done += weights[id(unit)]
        return denoise.compute(unit, settings, progress, cluster)

    def collect(sent: list[Unit], futures: Iterable[tuple[int, Future]]) -> None:
        nonlocal done
        for index, future in futures:
            _report(_filled_in(sent[index], future), settings)
            done += weights.pop(id(sent[index]))
            bar(done, total)

    # A stack's blocks are spread over the workers. Any other file goes whole to one of them.
    whole = [unit for unit in units if not _is_stack_on_disk(unit[0].job.source)]
    small = [unit for unit in whole if weights[id(unit)] <= _SMALL_BYTES]
    processes = min(settings.workers or core_count(), len(small) // FILES_PER_PROCESS)
    if cluster:
        collect(whole, cluster.map_as_done(partial(denoise.process, settings), _portable(whole)))
    elif processes > 1:
        alone = replace(settings, workers=1)
        stages = partial(denoise.load_and_compute, alone), partial(denoise.save, settings=alone)
        with in_processes(*stages, small, processes) as futures:
            collect(small, futures)
    units = [unit for unit in units if id(unit) in weights]

    if units and not cluster and weights[id(units[0])] > _SLOW_TO_READ_BYTES:
        ThreadPoolExecutor(1).submit(images.warm_up, settings)  # The file will meet any failure.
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


def _portable(units: list[Unit]) -> Iterator[Unit]:
    """A cluster's workers have their own working folders."""
    return ([replace(task, job=task.job.absolute()) for task in unit] for unit in units)


def _filled_in(unit: Unit, future: Future) -> Unit:
    """The unit, with what another process made of it."""
    for position, task in enumerate(unit):
        with console.recording_failure(task.job.source, task.record):
            result = future.result()[position]
            task.record |= result.record
            task.noise_words, task.seconds = result.noise_words, result.seconds
    return unit


def _report(unit: Unit, settings: Settings) -> None:
    for task in unit:
        record, targets = task.record, settings.targets(task.job)
        if "error" in record:
            console.say(task.job.source, record["error"])
        elif not task.is_done:
            record |= targets | {"seconds": round(task.seconds, 3)}
            written = " and ".join(map(str, targets.values()))
            line = f"{task.noise_words}, {task.seconds:.1f} s -> {written}"
            console.say(task.job.source, "; ".join([line, *record["notes"]]))
