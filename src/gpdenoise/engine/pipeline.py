"""Run a pipeline's steps on one tile."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Planes
from gpdenoise.engine.frame import Frame
from gpdenoise.engine.tiling import Tiling
from gpdenoise.noise import blind
from gpdenoise.noise.models import NoiseModel
from gpdenoise.steps import Observed, Step, estimates
from gpdenoise.steps.gp.error_bars import ErrorBars
from gpdenoise.steps.weighing import USUAL, Weighing

# The blind network sees further than the steps, and its result shifts with its lattice.
_BLIND = Tiling(side=1024, halo=64, multiple=blind.MULTIPLE)
# The blend is too sure under coarse grain, and takes this share of a model's greater variance.
_OWN_SHARE = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """Steps, and the tiles that they need."""

    steps: tuple[Step, ...]
    tiling: Tiling
    error_bars: ErrorBars | None = None  # of the last step's estimate
    weighing: Weighing = USUAL  # against the blind network, where that has read the noise

    def tiling_for(self, noise: NoiseModel) -> Tiling:
        return self.tiling.covering(_BLIND) if noise.is_read_blind else self.tiling


class Solved(NamedTuple):
    frame: Frame
    estimate: Planes
    variance: Planes | None

    def in_image_units(self) -> tuple[Array, Array | None]:
        """The mean, and any standard deviation."""
        std = None if self.variance is None else self.frame.std(self.variance, self.estimate)
        return self.frame.mean(self.estimate), std


def read_pixels(window: Array) -> Array:
    """A float64 copy, with NaN for whatever is masked."""
    return np.ma.filled(window.astype(np.float64, order="C"), np.nan)


def frame_of(pixels: Array, noise: NoiseModel, tiling: Tiling) -> Frame:
    return Frame(pixels, noise.stabiliser(pixels), tiling.padded(pixels.shape[1:]))


def solve_tile(pipeline: Pipeline, pixels: Array, noise: NoiseModel, *, with_std: bool) -> Solved:
    """Denoise (sample, y, x) pixels: a pure function of its arguments."""
    return solve_frame(pipeline, frame_of(pixels, noise, pipeline.tiling), with_std=with_std)


def solve_frame(pipeline: Pipeline, frame: Frame, *, with_std: bool) -> Solved:
    estimate, variance = final_estimate(pipeline, frame.noisy, with_std=with_std)
    if (opinion := frame.blind) is None:
        return Solved(frame, estimate, variance)
    # Under a law the model's own error bars hold, and the blend is no worse than its estimate.
    blend, other = pipeline.weighing(
        frame.noisy.planes, estimate, opinion, with_std=with_std and opinion.gave_units
    )
    if variance is not None and other is not None:
        coarseness = (frame.noisy.grain[:, 1] - frame.noisy.grain[:, -1]).clip(0, 1)[:, None, None]
        variance = other + _OWN_SHARE * coarseness * (variance - other).clip(0, other)
    return Solved(frame, blend, variance)


def final_estimate(
    pipeline: Pipeline, noisy: Observed, *, with_std: bool
) -> tuple[Planes, Planes | None]:
    """The last step's estimate, and its variance if that is wanted."""
    if not with_std:
        return estimates(pipeline.steps, noisy)[-1], None
    if pipeline.error_bars is None:
        raise ValueError("model has no error bars; use a built-in model or one made by fit()")
    *steps, last = pipeline.steps
    return pipeline.error_bars.estimate(last, noisy, estimates(steps, noisy))
