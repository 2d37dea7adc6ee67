"""Denoise one tile of several planes together, with any pipeline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Planes, mirrored_to
from gpdenoise.cancelling import stop_if_cancelled
from gpdenoise.engine.frame import Frame
from gpdenoise.engine.pipeline import (
    Pipeline,
    Solved,
    final_estimate,
    frame_of,
    solve_frame,
    solve_tile,
)
from gpdenoise.engine.progress import advance
from gpdenoise.noise.models import NoiseModel
from gpdenoise.noise.separate import Separate
from gpdenoise.noise.series import Series
from gpdenoise.steps import Observed
from gpdenoise.steps import series as stage
from gpdenoise.steps.series.frames import LATTICE, Moments

_EFFORT_OF_FRAMES = 0.3  # to prepare them all, beside denoising them all


class Stack(NamedTuple):
    shape: tuple[int, ...]  # of no axes, of frames, or of frames and depth
    letters: str  # of those axes
    pixels: Sequence[Array]  # each (sample, y, x), in C order of `shape`
    noise_axis: str  # the letter along which noise is measured, if any


def solve_series(
    pipeline: Pipeline, series: Stack, noises: Sequence[NoiseModel], *, with_std: bool
) -> Iterator[Solved]:
    """Each plane in turn, given the noise of each: a pure function of its arguments."""
    if not series.shape:
        yield solve_tile(pipeline, series.pixels[0], noises[0], with_std=with_std)
        return
    tiling = replace(pipeline.tiling, multiple=math.lcm(pipeline.tiling.multiple, LATTICE))
    frames, noises = [], _mapped(series, noises)
    for pixels, noise in zip(series.pixels, noises, strict=True):
        stop_if_cancelled()
        frames.append(frame_of(pixels, noise, tiling))
        advance(_EFFORT_OF_FRAMES / len(noises))
    joint, offsets = joined(frames)

    def denoise(noisy: Observed) -> Moments:
        advance(noisy.planes.size / joint.planes.size)
        return _denoised(pipeline, noisy, with_std=with_std)

    def by_itself(*index: int) -> Moments:
        i = int(np.ravel_multi_index(index, series.shape))
        advance(1 / len(frames))
        solved = solve_frame(pipeline, frames[i], with_std=with_std)
        return _moments(solved.estimate + offsets[i], solved.variance)

    made = stage.estimate(
        joint._replace(planes=joint.planes.reshape(*series.shape, *joint.planes.shape[1:])),
        denoise,
        by_itself,
        is_depth=series.letters == "Z",
    ).reshape(-1, *joint.planes.shape)
    for i, frame in enumerate(frames):
        stop_if_cancelled()
        yield Solved(frame, made[0, i] - offsets[i], made[1, i] if with_std else None)


def _mapped(series: Stack, noises: Sequence[NoiseModel]) -> list[NoiseModel]:
    """Noise that was measured across frames is mapped again, from each film in the tile."""
    made = list(noises)
    if not series.noise_axis or series.noise_axis not in series.letters:
        return made
    axis, planes = series.letters.index(series.noise_axis), np.arange(len(made))
    for film in np.moveaxis(planes.reshape(series.shape), axis, -1).reshape(-1, series.shape[axis]):
        noise = made[film[0]]
        if isinstance(noise, Separate):
            noise = noise.models[int(np.ravel(noise.index)[0])]
        if isinstance(noise, Series):
            mapped = noise.mapped([series.pixels[i] for i in film])
            for i in film:
                made[i] = mapped
    return made


def joined(frames: Sequence[Frame]) -> tuple[Observed, Planes]:
    """The frames about one level, and what was added to each."""
    planes, grains, levels, sigmas, *_ = zip(*(frame.noisy for frame in frames), strict=True)
    level = np.median(levels, axis=0)
    offsets = (levels - level).astype(np.float32)
    stacked = np.stack(planes)
    stacked += offsets
    return Observed(stacked, np.mean(grains, axis=0), level, float(np.median(sigmas))), offsets


def _denoised(pipeline: Pipeline, noisy: Observed, *, with_std: bool) -> Moments:
    """An image of any size and level."""
    height, width = noisy.planes.shape[1:]
    level = noisy.planes.mean((1, 2), keepdims=True)
    planes = mirrored_to(noisy.planes - level, pipeline.tiling.padded((height, width)))
    centred = noisy._replace(planes=planes, level=noisy.level + level)
    estimate, variance = final_estimate(pipeline, centred, with_std=with_std)
    return _moments(estimate + level, variance)[..., :height, :width]


def _moments(estimate: Planes, variance: Planes | None) -> Moments:
    return estimate[None] if variance is None else np.stack([estimate, variance])
