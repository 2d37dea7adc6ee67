"""Denoise a file's images: in memory, or block by block while they are written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpdenoise import io
from gpdenoise.api.checks import as_axes, fitted_to
from gpdenoise.api.denoising import pose
from gpdenoise.api.measuring import given_noise, measure
from gpdenoise.arrays import Array
from gpdenoise.cli import report
from gpdenoise.cli.cluster import Cluster
from gpdenoise.cli.output_type import may_erase, output_type
from gpdenoise.cli.settings import Settings
from gpdenoise.cli.streaming import Streamer
from gpdenoise.engine.problem import Problem
from gpdenoise.engine.threads import Progress
from gpdenoise.io.streams import Produced, Stored
from gpdenoise.noise import NoiseModel
from gpdenoise.report.excerpts import Denoised


class Result(NamedTuple):
    image: io.Image
    std: io.Image | None
    noise: NoiseModel
    shown: Denoised | None
    """What a report draws on, if there is to be one."""


def denoise_image(
    image: io.Image,
    document: io.Document,
    settings: Settings,
    progress: Progress,
    cluster: Cluster | None,
    scratch: Path,
) -> Result:
    values = image.values()
    problem, noise = _pose(values, image.value_axes, settings)
    if not isinstance(values, Stored):
        mean, std = _for_report(problem, settings).solve(values, None, settings.workers, progress)
        dtype = output_type(image, mean, document, settings.dtype)
        _note_scale(image, dtype, document)
        shown = report.held(image, values, noise, mean, std) if settings.report else None
        return Result(*_stored(image, dtype, mean, std if settings.std else None), noise, shown)

    streamer, dtype = Streamer(values, problem, settings.workers, cluster, scratch), settings.dtype
    if may_erase(image, dtype):
        dtype = output_type(image, streamer.probe(), document, dtype)
    _note_scale(image, dtype, document)
    bare = replace(image, pixels=np.empty(0, image.pixels.dtype), native=None)
    outputs = streamer.outputs(partial(_stored_pixels, bare, dtype), progress)
    templates = _stored(bare, dtype, np.empty(0), np.empty(0) if settings.std else None)
    result, error_bars = (
        like
        and replace(
            like, pixels=Produced(values.shape, like.pixels.dtype, blocks), native=image.native
        )
        for like, blocks in zip(templates, outputs, strict=True)
    )
    assert result
    # The few crops of a report are solved again, so that adding one need not redo the stack.
    solve = replace(streamer, problem=_for_report(problem, settings)).solve
    shown = report.unheld(image, values, noise, solve) if settings.report else None
    return Result(result, error_bars, noise, shown)


def denoise_slices(
    documents: Sequence[io.Document], settings: Settings, progress: Progress
) -> list[Result]:
    """Denoise as one volume the single images of these documents."""
    images = [document.images[0] for document in documents]
    values = np.ma.stack([image.values() for image in images])
    problem, noise = _pose(values, "Z" + images[0].value_axes, settings)
    means, stds = _for_report(problem, settings).solve(values, None, settings.workers, progress)
    dtype = output_type(images[0], means, documents[0], settings.dtype)

    def result(i: int) -> Result:
        mean, std, shown = means[i], None if stds is None else stds[i], None
        if settings.report:
            own = noise.map_parameters(
                lambda value: np.broadcast_to(fitted_to(problem.axes, value), values.shape)[i]
            )
            shown = report.held(images[i], values[i], own, mean, std)
        return Result(*_stored(images[i], dtype, mean, std if settings.std else None), noise, shown)

    return list(map(result, range(len(images))))


def warm_up(settings: Settings) -> None:
    """Have the kernels loaded, which takes about as long as reading a large photo."""
    pixels = np.eye(8)
    problem, _ = pose(pixels, 1, "auto", settings.model, 1, None, None, with_std=False)
    problem.solve(pixels, None, 1)


def _for_report(problem: Problem, settings: Settings) -> Problem:
    """A report shows error bars, if the model has them."""
    is_wanted = settings.report and problem.pipeline.error_bars is not None
    return replace(problem, with_std=True) if is_wanted else problem


def _pose(values: Array, axes: str, settings: Settings) -> tuple[Problem, NoiseModel]:
    """The problem, and the noise as measured or given, before `strength`."""
    noise = given_noise(settings.sigma, settings.noise)
    if not isinstance(noise, NoiseModel):
        noise = measure(values, as_axes(axes, values), noise or "auto")
    problem, _ = pose(
        values, None, noise, settings.model, settings.strength, axes, settings.across, settings.std
    )
    return problem, noise


def _note_scale(image: io.Image, dtype: str | None, document: io.Document) -> None:
    if (scale := image.scale_to(dtype)) != 1:
        document.note(f"values scaled by {scale:.6g} from {image.type_name} to {dtype}")


def _stored(
    image: io.Image, dtype: str | None, mean: Array, std: Array | None
) -> tuple[io.Image, io.Image | None]:
    """The result as `dtype`, and any error bars as float32 in its units."""
    result = image.holding(mean, dtype)
    if std is None:
        return result, None
    in_own_units = replace(image, rescale=image.rescale and io.UNSCALED, blank=None)
    return result, in_own_units.holding(std * image.scale_to(dtype), "float32")


def _stored_pixels(
    image: io.Image, dtype: str | None, mean: Array, std: Array | None
) -> tuple[Array, Array | None]:
    result, error_bars = _stored(image, dtype, mean, std)
    return result.pixels, error_bars.pixels if error_bars else None
