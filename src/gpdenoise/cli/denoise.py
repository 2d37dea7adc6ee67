"""Take files through three stages, which can overlap: load, compute and save."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gpdenoise import io
from gpdenoise.cli import console, images, paths, report
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.settings import Settings
from gpdenoise.engine.progress import Progress, share_of
from gpdenoise.io.streams import Streamed
from gpdenoise.report.image_page import ImagePage

_NOISES_SHOWN = 3


@dataclass
class Task:
    """One file's way through the stages. A failure goes into its record, and ends it."""

    job: paths.Job
    record: console.Record
    is_done: bool = False
    """An earlier run finished it. A slice is still read, for the sake of its neighbours."""
    noise_words: str = ""
    seconds: float = 0
    document: io.Document | None = None
    outputs: list[tuple[Path, io.Document]] = field(default_factory=list)
    page: Callable[[], ImagePage] | None = None
    """Makes the report, which is left to the last stage."""


# One file, or the slices of one volume.
Unit = list[Task]


@contextmanager
def _stage(tasks: Unit) -> Iterator[None]:
    start, outcome = time.perf_counter(), console.Record()
    with console.recording_failure(tasks[0].job.source, outcome):
        yield
    for task in tasks:
        task.record |= outcome
        task.seconds += (time.perf_counter() - start) / len(tasks)


def load(unit: Unit, settings: Settings, *, stream_all: bool = False) -> Unit:
    for task in unit:
        with _stage([task]):
            task.document = _read(task.job, settings, stream_all)
    return unit


def _read(job: paths.Job, settings: Settings, stream_all: bool) -> io.Document:
    document = paths.read(job.source, stream=True, stream_above=0 if stream_all else None)
    if settings.axes:
        document.images = [image.with_axes(settings.axes) for image in document.images]
    for image in document.images:
        if not image.axes:
            raise io.FileError(
                f"has shape {image.pixels.shape} and does not name its axes; "
                "give --axes, such as TZYX, ZYXS (S is RGB) or YXC"
            )
    # A misnamed file keeps its true format, unless the output's name asks for another.
    wanted = io.format_of(job.target)
    if wanted and wanted is not io.format_of(job.source):
        document = io.convert(document, wanted)
    for image in document.images:
        io.check_type(document.format, image, settings.dtype)
    document.history = settings.history(job.source)
    return document


def compute(
    unit: Unit, settings: Settings, progress: Progress, cluster: Cluster | None = None
) -> Unit:
    loaded = [task for task in unit if task.document]
    documents = [task.document for task in unit if task.document]
    if not loaded:
        return unit
    is_streamed = any(isinstance(image.pixels, Streamed) for image in documents[0].images)
    with _stage(loaded):
        if len(loaded) > 1:
            results = [[result] for result in images.denoise_slices(documents, settings, progress)]
        else:
            results = [_denoise_images(loaded[0], settings, progress, cluster)]
        for task, found in zip(loaded, results, strict=True):
            _prepare_outputs(task, found, settings, is_slice=len(loaded) > 1)
    for task in loaded:
        task.document = None
    # Writing a stream is computing it, which must stay on the thread that takes Ctrl-C.
    return save(unit, settings) if is_streamed else unit


def _denoise_images(
    task: Task, settings: Settings, progress: Progress, cluster: Cluster | None
) -> list[images.DenoisedImage]:
    assert task.document
    # Scratch files go beside the output, as the temporary folder is often small, or in memory.
    scratch = next(folder for folder in task.job.target.absolute().parents if folder.exists())
    results, sizes = [], [image.pixels.size for image in task.document.images]
    for i, image in enumerate(task.document.images):
        share = share_of(progress, sum(sizes[:i]), sizes[i], sum(sizes))
        results.append(
            images.denoise_image(image, task.document, settings, share, cluster, scratch)
        )
    return results


def _prepare_outputs(
    task: Task, results: list[images.DenoisedImage], settings: Settings, *, is_slice: bool
) -> None:
    assert task.document
    document = replace(task.document, images=[result.image for result in results])
    task.outputs = [(task.job.target, document)]
    if stds := [result.std for result in results if result.std]:
        target = task.job.std_target
        task.outputs.append((target, _std_document(stds, document, io.format_of(target))))
    task.record["noise"] = [result.noise.to_record() for result in results]
    words = [result.noise.describe() for result in results[:_NOISES_SHOWN]]
    words += ["..."] * (len(results) > _NOISES_SHOWN)
    task.noise_words = f"{' | '.join(words)} ({'measured' if settings.is_measured else 'given'})"
    if shown := [(result.shown, result.noise) for result in results if result.shown]:
        task.page = partial(
            report.page_of, task.job, task.document, shown, task.noise_words, settings, is_slice
        )


def _std_document(
    stds: list[io.Image], document: io.Document, format: io.Format | None
) -> io.Document:
    """Error bars, laid out like the output where that has the same format and no alpha."""
    metadata = replace(document.metadata, icc=None)
    if format is document.format and all(std.alpha is None for std in stds):
        return replace(document, images=stds, metadata=metadata, notes=[])
    bare = [replace(std, alpha=None, native=None) for std in stds]
    is_writable = format and not format.needs_source
    return io.Document(
        format if format and is_writable else io.TIFF, bare, metadata, history=document.history
    )


def save(unit: Unit, settings: Settings) -> Unit:
    for task in (task for task in unit if task.outputs):
        with _stage([task]):
            for target, document in task.outputs:
                if _is_due(target, document, settings):
                    io.write(target, document, overwrite=settings.overwrite)
            if task.page and _is_due(task.job.report_target, document, settings):
                task.page().write(task.job.report_target, overwrite=settings.overwrite)
            task.record["notes"] = task.outputs[0][1].notes
        task.outputs, task.page = [], None
    return unit


def _is_due(target: Path, document: io.Document, settings: Settings) -> bool:
    # An earlier run, or a worker that was then lost, may have written it.
    return settings.overwrite or str(document.history) not in paths.comments(target)


def load_and_compute(settings: Settings, unit: Unit) -> Unit:
    return compute(load(unit, settings), settings, lambda done, total: None)


def process(settings: Settings, unit: Unit) -> Unit:
    """All three stages, as a cluster's worker runs them."""
    return save(load_and_compute(settings, unit), settings)
