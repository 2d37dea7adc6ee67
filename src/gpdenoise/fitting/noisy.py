"""Fit a model to noisy examples: clean them by their repeats, and fit to the result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import serial_blas
from gpdenoise.fitting.classes import ClassPlan, Outcome
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.pooling import pooled
from gpdenoise.fitting.risk import judge

_HELD_BACK_SHARE = 0.1
# Of a fit to clean examples: more would only learn the estimates' faults.
_EFFORT, _TUNING_EFFORT = 0.5, 0.25
_SURE_GAIN = 0.3  # dB: noise that is not quite as measured can fake less
_MOST_DOUBT = 1 / 3


@serial_blas()
def fit_noisy(
    plan: ClassPlan,
    pieces: Sequence[Piece],
    groups: Array | None,
    rng: Generator,
    workers: int | None,
    progress: Progress,
) -> Outcome:
    """Each piece holds its noise."""
    # Whole examples are not held back, as their repeats would be lost to the model.
    order = rng.permutation(len(pieces))
    parts = np.split(order, [max(round(_HELD_BACK_SHARE * len(pieces)), 1)])
    held, used = ([pieces[index] for index in np.sort(part)] for part in parts)
    model = plan.unchanged
    if used:
        estimates = pooled(used, plan.base, rng, workers, progress)
        plan = replace(
            plan, pixels=_EFFORT * plan.pixels, tuning_pixels=_TUNING_EFFORT * plan.tuning_pixels
        )
        fitted = plan.fit(estimates, groups, None, rng, workers, progress).model
        if fitted.gain:
            gain, doubt = judge(plan.base, fitted, held, rng, workers, progress)
            if gain > _SURE_GAIN and doubt < _MOST_DOUBT:
                model = replace(fitted, gain=gain)
    return Outcome(model, held, None, independent=False, parts={}, from_noisy=True)
