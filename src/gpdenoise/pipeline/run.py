"""Run a model's steps over an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from gpdenoise.arrays import Array, Planes
from gpdenoise.gp.error_bars import ErrorBars
from gpdenoise.gp.inductive import Inductive, role
from gpdenoise.noise.models import NoiseModel
from gpdenoise.parts import part
from gpdenoise.pipeline.axes import Axes
from gpdenoise.pipeline.frame import Frame
from gpdenoise.pipeline.threads import Progress, run_all, stop_if_cancelled
from gpdenoise.pipeline.tiles import Tile, Tiling
from gpdenoise.steps import Observed, Step


@part("pipeline")
@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """Steps, and the tiles that they need. Error bars need the last step to be inductive."""

    steps: tuple[Step, ...]
    tiling: Tiling
    error_bars: ErrorBars | None = None


def run(
    pipeline: Pipeline,
    image: Array,
    axes: Axes,
    noise: NoiseModel,
    mean: Array,
    std: Array | None,
    workers: int | None,
    progress: Progress | None,
) -> None:
    """Fill `mean` and any `std`, which have the image's shape. Alpha is left as it is found."""
    source = axes.arranged(image)

    def work(job: tuple[tuple[int, ...], Tile]) -> None:
        plane, tile = job
        window = (*plane, slice(None), *tile.window)
        pixels = read_pixels(source[window])
        local = noise.map_parameters(lambda parameter: axes.spread(parameter)[window])
        results = denoise_tile(pipeline, pixels, local, with_std=std is not None)
        for out, result in zip((mean, std), results, strict=True):
            if out is not None and result is not None:
                axes.arranged(out)[*plane, :, *tile.core] = result[:, *tile.core_in_window]

    jobs = product(np.ndindex(source.shape[:-3]), pipeline.tiling.tiles(source.shape[-2:]))
    run_all(work, list(jobs), workers, progress)


def read_pixels(window: Array) -> Array:
    """A float64 copy, with NaN for whatever is masked."""
    return np.ma.filled(window.astype(np.float64, order="C"), np.nan)


def frame_of(pixels: Array, noise: NoiseModel, tiling: Tiling) -> Frame:
    return Frame(pixels, noise.stabiliser(pixels), tuple(map(tiling.padded, pixels.shape[1:])))


def denoise_tile(
    pipeline: Pipeline, pixels: Array, noise: NoiseModel, *, with_std: bool
) -> tuple[Array, Array | None]:
    """The mean and std of (sample, y, x) pixels: a pure function of its arguments."""
    frame = frame_of(pixels, noise, pipeline.tiling)
    if with_std:
        estimate, variance = _with_variance(pipeline, frame.noisy)
        return frame.mean(estimate), frame.std(variance)
    return frame.mean(estimates(pipeline.steps, frame.noisy)[-1]), None


def estimates(steps: Sequence[Step], noisy: Observed) -> list[Planes]:
    made: list[Planes] = []
    for step in steps:
        stop_if_cancelled()
        made.append(step(noisy, made))
    return made


def _with_variance(pipeline: Pipeline, noisy: Observed) -> tuple[Planes, Planes]:
    *steps, last = pipeline.steps
    if pipeline.error_bars is None or not isinstance(last, Inductive):
        raise ValueError("model has no error bars; use a built-in model or one made by fit()")
    predictions = list(last.predict(noisy, estimates(steps, noisy)))
    variances = [
        pipeline.error_bars.variance(prediction, last.view, role(noisy, channel))
        for channel, prediction in enumerate(predictions)
    ]
    return np.stack([prediction.mean for prediction in predictions]), np.stack(variances)
