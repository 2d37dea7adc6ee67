"""Let the planes of a stack help each other, once each has been denoised on its own."""

from collections.abc import Callable, Iterator

import numpy as np

from gpdenoise.engine.pipeline import Pipeline, Solved, final_estimate
from gpdenoise.steps.neighbours import Neighbour, fuse

REACH = 4  # a plane's result depends on this many planes on each side, and on no others


def solve_series(
    stage: Pipeline, solve: Callable[[int], Solved], wanted: range, length: int
) -> Iterator[Solved]:
    """Each wanted plane of a tile. `solve` gives one on its own; only those in reach are kept."""
    alone: dict[int, Solved] = {}
    for index in wanted:
        near = range(max(index - REACH, 0), min(index + REACH + 1, length))
        alone = {other: alone.get(other) or solve(other) for other in near}
        yield _refined(stage, alone[index], [alone[other] for other in near if other != index])


def _refined(stage: Pipeline, own: Solved, others: list[Solved]) -> Solved:
    fused = fuse(
        Neighbour(own.frame.noisy, own.estimate),
        [Neighbour(other.frame.noisy, other.estimate) for other in others],
    )
    with_std = own.variance is not None
    estimate, variance = final_estimate(stage, fused.noisy, fused[1:], with_std=with_std)
    # Where no neighbour has anything to add, the plane keeps the result that it had alone.
    share = np.clip(3 * (0.97 - fused.noise_var), 0, 1)
    change = share * (estimate - own.estimate)
    change -= share * change.sum((1, 2), keepdims=True) / (share.sum((1, 2), keepdims=True) + 1)
    if own.variance is not None and variance is not None:
        variance = own.variance + share * (variance - own.variance)
    return Solved(own.frame, own.estimate + change, variance)
