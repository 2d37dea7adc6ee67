"""Run a pipeline's steps on one tile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Planes
from gpdenoise.engine.frame import Frame
from gpdenoise.engine.threads import stop_if_cancelled
from gpdenoise.engine.tiling import Tiling
from gpdenoise.noise.models import NoiseModel
from gpdenoise.parts import part
from gpdenoise.steps import Observed, Step
from gpdenoise.steps.gp.error_bars import ErrorBars
from gpdenoise.steps.gp.inductive import Inductive, role

# Once it has freed a block this large, glibc keeps a tile's temporary arrays for the next, where it
# would return them to the system and fault them in again (mallopt(3), M_MMAP_THRESHOLD).
np.empty(31 << 20, np.uint8)


@part("pipeline")
@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """Steps, and the tiles that they need. Error bars need the last step to be inductive."""

    steps: tuple[Step, ...]
    tiling: Tiling
    error_bars: ErrorBars | None = None
    across: "Pipeline | None" = None  # refines a plane of a stack, given its neighbours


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
    frame = frame_of(pixels, noise, pipeline.tiling)
    return Solved(frame, *final_estimate(pipeline, frame.noisy, with_std=with_std))


def estimates(steps: Sequence[Step], noisy: Observed, given: Sequence[Planes] = ()) -> list[Planes]:
    made = list(given)
    for step in steps:
        stop_if_cancelled()
        made.append(step(noisy, made))
    return made


def final_estimate(
    pipeline: Pipeline, noisy: Observed, given: Sequence[Planes] = (), *, with_std: bool
) -> tuple[Planes, Planes | None]:
    """The last step's estimate, and its variance if that is wanted."""
    if not with_std:
        return estimates(pipeline.steps, noisy, given)[-1], None
    *steps, last = pipeline.steps
    if pipeline.error_bars is None or not isinstance(last, Inductive):
        raise ValueError("model has no error bars; use a built-in model or one made by fit()")
    predictions = list(last.predict(noisy, estimates(steps, noisy, given)))
    variances = [
        pipeline.error_bars.variance(prediction, role(noisy, channel))
        for channel, prediction in enumerate(predictions)
    ]
    return np.stack([prediction.mean for prediction in predictions]), np.stack(variances)
