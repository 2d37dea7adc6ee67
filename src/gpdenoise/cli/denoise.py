"""Take files through three stages, which can overlap: load, compute and save."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpdenoise import io
from gpdenoise.atomic import keep_private
from gpdenoise.cli import earlier, images, paths, report
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.failures import Failure, attempt
from gpdenoise.cli.images import DenoisedImage
from gpdenoise.cli.results import FileResult
from gpdenoise.cli.settings import Settings
from gpdenoise.engine.progress import Progress, shares, unreported
from gpdenoise.engine.tally import Tally
from gpdenoise.io.sidecars import copy_sidecars
from gpdenoise.io.streams import Streamed
from gpdenoise.report.image_page import ImagePage

_NOISES_SHOWN = 3

Unit = tuple[paths.Job, ...]  # one file, or the slices of one volume


class Loaded(NamedTuple):
    job: paths.Job
    document: io.Document
    seconds: float


class Computed(NamedTuple):
    result: FileResult  # if it is saved
    outputs: tuple[tuple[Path, io.Document], ...]
    page: Callable[[], ImagePage] | None  # makes the report, which is left to the last stage
    tallies: tuple[Sequence[Tally], ...]  # of each image, complete once it is written


def load(unit: Unit, settings: Settings, *, stream_all: bool = False) -> list[Loaded | FileResult]:
    """Here and in the later stages, a file that has come to its end passes on as its result."""

    def loaded(job: paths.Job) -> Loaded | FileResult:
        start = time.perf_counter()
        document = attempt(job.source, _read, job, settings, stream_all)
        if isinstance(document, Failure):
            return FileResult(job, document)
        return Loaded(job, document, time.perf_counter() - start)

    return list(map(loaded, unit))


def _read(job: paths.Job, settings: Settings, stream_all: bool) -> io.Document:
    # A volume's slices are stacked in memory.
    document = paths.read(
        job.source,
        stream=not job.volume,
        stream_above=0 if stream_all else None,
        datasets=settings.datasets,
    )
    document.images = [image.without_fill() for image in document.images]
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
    document.history = settings.history(job)
    return document


def compute(
    unit: Sequence[Loaded | FileResult],
    settings: Settings,
    progress: Progress = unreported,
    cluster: Cluster | None = None,
) -> Sequence[Computed | FileResult]:
    ended = [file for file in unit if isinstance(file, FileResult)]
    loaded = [file for file in unit if isinstance(file, Loaded)]
    if not loaded:
        return ended
    computed = attempt(loaded[0].job.source, _computed, loaded, settings, progress, cluster)
    if isinstance(computed, Failure):
        return [*ended, *(FileResult(file.job, computed) for file in loaded)]
    # Writing a stream is computing it, which must stay on the thread that takes Ctrl-C.
    is_streamed = any(isinstance(image.pixels, Streamed) for image in loaded[0].document.images)
    return [*ended, *(save(computed, settings) if is_streamed else computed)]


def _computed(
    files: list[Loaded], settings: Settings, progress: Progress, cluster: Cluster | None
) -> list[Computed]:
    start, is_volume = time.perf_counter(), len(files) > 1
    if is_volume:
        slices = images.denoise_slices([file.document for file in files], settings, progress)
        found = [[image] for image in slices]
    else:
        found = [_denoise_images(files[0], settings, progress, cluster)]
    seconds = (time.perf_counter() - start) / len(files)
    return [
        _with_outputs(file, denoised, seconds, settings, is_slice=is_volume)
        for file, denoised in zip(files, found, strict=True)
    ]


def _denoise_images(
    file: Loaded, settings: Settings, progress: Progress, cluster: Cluster | None
) -> list[DenoisedImage]:
    # Scratch files go beside the output, as the temporary folder is often small, or in memory.
    scratch = paths.existing_folder(file.job.target)
    reports = shares(progress, [image.pixels.size for image in file.document.images])
    return [
        images.denoise_image(image, file.document, settings, share, cluster, scratch)
        for image, share in zip(file.document.images, reports, strict=True)
    ]


def _with_outputs(
    file: Loaded, found: list[DenoisedImage], seconds: float, settings: Settings, *, is_slice: bool
) -> Computed:
    job, document = file.job, replace(file.document, images=[each.image for each in found])
    outputs, page = [(job.target, document)], None
    if stds := [each.std for each in found if each.std]:
        target = job.std_target
        outputs.append((target, _std_document(stds, document, io.format_of(target))))
    described = [each.noise.describe() for each in found[:_NOISES_SHOWN]]
    described += ["..."] * (len(found) > _NOISES_SHOWN)
    words = f"{' | '.join(described)} ({'measured' if settings.is_measured else 'given'})"
    tallies = tuple(each.tallies for each in found)
    if shown := [(each.shown, each.noise) for each in found if each.shown]:
        page = partial(
            report.page_of, job, file.document, shown, words, settings, is_slice, tallies
        )
    noise = tuple(each.noise.to_record() for each in found)
    result = FileResult(job, noise=noise, noise_words=words, seconds=file.seconds + seconds)
    return Computed(result, tuple(outputs), page, tallies)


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


def save(unit: Sequence[Computed | FileResult], settings: Settings) -> list[FileResult]:
    def saved(file: Computed) -> FileResult:
        result = attempt(file.result.job.source, _write, file, settings)
        return FileResult(file.result.job, result) if isinstance(result, Failure) else result

    return [saved(file) if isinstance(file, Computed) else file for file in unit]


def _write(file: Computed, settings: Settings) -> FileResult:
    start, (result, outputs, page, tallies) = time.perf_counter(), file
    job, (_, document) = result.job, outputs[0]
    if not job.is_wanted:
        return result
    source = job.source
    for target, written in outputs:
        if _is_due(target, written, settings):
            io.write(target, written, overwrite=settings.overwrite, source=source)
        source = job.target  # What describes an output is as private as that.
    copy_sidecars(job.source, job.target, document, overwrite=settings.overwrite)
    if page and _is_due(job.report_target, document, settings):
        page().write(job.report_target, overwrite=settings.overwrite)
        keep_private(job.report_target, job.target)
    for path in job.stale:
        io.remove(path)
        document.note(f"removed the outdated {path.name}")
    seconds = result.seconds + time.perf_counter() - start
    removed = tuple(Tally.total(list(parts)) for parts in tallies if parts)
    return replace(result, removed=removed, notes=tuple(document.notes), seconds=seconds)


def _is_due(target: Path, document: io.Document, settings: Settings) -> bool:
    # An earlier run, or a worker that was then lost, may have written it.
    assert document.history
    return settings.overwrite or not earlier.is_made(target, document.history)


def load_and_compute(settings: Settings, unit: Unit) -> Sequence[Computed | FileResult]:
    return compute(load(unit, settings), settings)


def process(settings: Settings, unit: Unit) -> list[FileResult]:
    """All three stages, as a cluster's worker runs them."""
    return save(load_and_compute(settings, unit), settings)
