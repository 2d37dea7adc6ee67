"""Share out the files of a run: among threads, processes or a cluster's workers."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import denoise, images, paths
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.denoise import Unit
from gpdenoise.cli.failures import Failure, attempt
from gpdenoise.cli.processes import in_processes
from gpdenoise.cli.results import FileResult
from gpdenoise.cli.settings import Settings
from gpdenoise.engine.progress import Progress, share_of, shares
from gpdenoise.engine.threads import core_count
from gpdenoise.io.streams import in_background

_SMALL_BYTES = 2**18
_SLOW_TO_READ_BYTES = 2**21
FILES_PER_PROCESS = 200  # Fewer would not repay its start.


def work(
    units: Sequence[Unit],
    settings: Settings,
    cluster: Cluster | None,
    bar: Progress,
    tell: Callable[[FileResult], None],
) -> list[FileResult]:
    """Each file's result, which is also given to `tell` as soon as it is known."""
    left = {unit: 1 + sum(paths.size(job.source) for job in unit) for unit in units}
    total, done, results = sum(left.values()), 0, []

    def finish(found: Iterable[FileResult]) -> None:
        for result in found:
            tell(result)
            results.append(result)

    def collect(sent: list[Unit], futures: Iterable[tuple[int, Future]]) -> None:
        nonlocal done
        for index, future in futures:
            finish(_received(sent[index], future))
            done += left.pop(sent[index])
            bar(done, total)

    # A stack's blocks are spread over the workers. Any other file goes whole to one of them.
    whole = [unit for unit in units if not _is_stack_on_disk(unit[0].source)]
    small = [unit for unit in whole if left[unit] <= _SMALL_BYTES]
    processes = min(settings.workers or core_count(), len(small) // FILES_PER_PROCESS)
    if cluster:
        collect(
            whole, cluster.map_as_done(partial(denoise.process, settings), map(_portable, whole))
        )
    elif processes > 1:
        alone = replace(settings, workers=1)
        stages = partial(denoise.load_and_compute, alone), partial(denoise.save, settings=alone)
        with in_processes(*stages, small, processes) as futures:
            collect(small, futures)

    if not cluster and next(iter(left.values()), 0) > _SLOW_TO_READ_BYTES:
        ThreadPoolExecutor(1).submit(images.warm_up, settings)  # The file will meet any failure.
    loaded = in_background(partial(denoise.load, settings=settings, stream_all=bool(cluster)), left)
    reports = shares(share_of(bar, done, total - done, total), list(left.values()))
    computed = map(
        lambda unit, report: denoise.compute(unit, settings, report, cluster),
        loaded,
        reports,
        strict=True,
    )
    for _ in in_background(lambda unit: finish(denoise.save(unit, settings)), computed):
        pass
    return results


def _is_stack_on_disk(path: Path) -> bool:
    format = io.format_of(path)
    is_large = format and format.stream and paths.size(path) > io.STREAM_ABOVE
    return bool(is_large) or io.is_zarr(path)


def _portable(unit: Unit) -> Unit:
    """A cluster's workers have their own working folders."""
    return tuple(job.absolute() for job in unit)


def _received(unit: Unit, future: Future) -> list[FileResult]:
    """What another process made of a unit, under the paths that the user gave."""
    results = attempt(unit[0].source, future.result)
    if isinstance(results, Failure):
        return [FileResult(job, results) for job in unit]
    given = {job.absolute(): job for job in unit}
    return [replace(result, job=given[result.job.absolute()]) for result in results]
