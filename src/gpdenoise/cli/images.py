"""Denoise a file's images: in memory, or block by block while they are written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpdenoise import io
from gpdenoise.api.checks import as_bound
from gpdenoise.api.denoising import Request, pose, with_film_axis
from gpdenoise.api.mosaics import pose_mosaic
from gpdenoise.arrays import Array
from gpdenoise.cli import report
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.output_type import may_erase, output_type
from gpdenoise.cli.settings import Settings
from gpdenoise.cli.streaming import Streamer
from gpdenoise.engine.problem import Problem, Solution
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.regions import Region
from gpdenoise.engine.tally import Tally
from gpdenoise.io.streams import Produced, Stored
from gpdenoise.noise import NoiseModel
from gpdenoise.report.excerpts import Denoised


class DenoisedImage(NamedTuple):
    image: io.Image
    std: io.Image | None
    noise: NoiseModel
    shown: Denoised | None
    """What a report draws on, if there is to be one."""
    tallies: Sequence[Tally]
    """What was removed. A stream fills it in as it is written."""


def denoise_image(
    image: io.Image,
    document: io.Document,
    settings: Settings,
    progress: Progress,
    cluster: Cluster | None,
    scratch: Path,
) -> DenoisedImage:
    values, axes = image.values(), image.value_axes
    request = settings.request(
        axes if settings.axes or image.mosaic else with_film_axis(values, axes)
    )
    problem, noise = (
        pose_mosaic(values, image.mosaic, request) if image.mosaic else pose(values, request)
    )
    bound = as_bound(noise, problem.axes)
    if not isinstance(values, Stored):
        solution = _for_report(problem, settings).solve(values, None, settings.workers, progress)
        dtype = output_type(image, solution.mean, document, settings.dtype)
        _note_scale(image, dtype, document)
        if dtype and not (image.can_rescale or image.fits(dtype)):
            document.note(f"values beyond the range of {dtype} saturated")
        shown = report.held(image, values, bound, solution) if settings.report else None
        tallies = [Tally.total(solution.tallies)]
        return DenoisedImage(*_stored(image, dtype, solution, settings.std), noise, shown, tallies)

    streamer, dtype = Streamer(values, problem, settings.workers, cluster, scratch), settings.dtype
    if may_erase(image, dtype):
        dtype = output_type(image, streamer.probe(), document, dtype)
    _note_scale(image, dtype, document)
    bare = replace(image, pixels=np.empty(0, image.pixels.dtype), native=None)
    outputs = streamer.outputs(partial(_stored_pixels, bare, dtype), progress)
    templates = _stored(bare, dtype, Solution(np.empty(0), np.empty(0)), settings.std)
    result, error_bars = (
        like
        and replace(
            like, pixels=Produced(values.shape, like.pixels.dtype, blocks), native=image.native
        )
        for like, blocks in zip(templates, outputs, strict=True)
    )
    assert result
    # The few crops of a report are solved again, so that adding one need not redo the stack.
    solve = partial(_for_report(problem, settings).solve_region, values, workers=settings.workers)
    shown = report.unheld(image, values, bound, solve) if settings.report else None
    return DenoisedImage(result, error_bars, noise, shown, streamer.tallies)


def denoise_slices(
    documents: Sequence[io.Document], settings: Settings, progress: Progress
) -> list[DenoisedImage]:
    """Denoise as one volume the single images of these documents."""
    images = [document.images[0] for document in documents]
    values = np.ma.stack([image.values() for image in images])
    problem, noise = pose(values, settings.request("Z" + images[0].value_axes))
    bound = as_bound(noise, problem.axes)
    solution = _for_report(problem, settings).solve(values, None, settings.workers, progress)
    dtype = output_type(images[0], solution.mean, documents[0], settings.dtype)

    def result(i: int) -> DenoisedImage:
        own = solution.part(i)
        shown = report.held(images[i], values[i], bound[i,], own) if settings.report else None
        tallies = [Tally.total(solution.tallies[i])]
        return DenoisedImage(*_stored(images[i], dtype, own, settings.std), noise, shown, tallies)

    return list(map(result, range(len(images))))


def warm_up(settings: Settings) -> None:
    """Have the kernels loaded, which takes about as long as reading a large photo."""
    pixels = np.eye(8)
    problem, _ = pose(pixels, Request(model=settings.model, sigma=1))
    problem.solve(pixels, None, 1)


def _for_report(problem: Problem, settings: Settings) -> Problem:
    """A report shows error bars, if the model has them."""
    is_wanted = settings.report and problem.pipeline.error_bars is not None
    return replace(problem, with_std=True) if is_wanted else problem


def _note_scale(image: io.Image, dtype: str | None, document: io.Document) -> None:
    if (scale := image.scale_to(dtype)) != 1:
        document.note(f"values scaled by {scale:.6g} from {image.type_name} to {dtype}")


def _stored(
    image: io.Image, dtype: str | None, solution: Solution, with_std: bool
) -> tuple[io.Image, io.Image | None]:
    """The result as `dtype`, and any error bars as float32 in its units."""
    result = image.holding(solution.mean, dtype)
    if solution.std is None or not with_std:
        return result, None
    rescale = image.rescale and io.UNSCALED
    plain = replace(image, rescale=rescale, blank=None, missing=None, is_inverted=False)
    std = np.ma.filled(solution.std, np.nan) * image.scale_to(dtype)
    return result, plain.holding(std, "float32")


def _stored_pixels(
    image: io.Image, dtype: str | None, solution: Solution, source: Array, region: Region
) -> Solution:
    """One block of a stream, where `source` has its values as they were read."""
    missing = np.ma.getmaskarray(source) if np.ma.is_masked(source) else None
    pixels = np.ma.filled(source, 0).astype(image.pixels.dtype, copy=False)
    if missing is not None and image.blank is not None:
        pixels[missing] = image.blank  # A float may have lost its last digits.
    origin = tuple(span.start for span in region)
    image = replace(image, pixels=pixels, missing=missing, origin=origin)
    result, error_bars = _stored(image, dtype, solution, with_std=True)
    return solution._replace(mean=result.pixels, std=error_bars.pixels if error_bars else None)
