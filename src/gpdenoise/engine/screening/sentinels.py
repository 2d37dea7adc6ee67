"""Values so far from all others that they cannot be measurements."""

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.surroundings import extremes, inner_extremes, sample_of

# Gaps, in units of the range of all other values. No 8-bit picture has one of `_FAR`.
_FAR, _FAR_BELOW_ZERO = 300, 20
_LARGEST_COUNT = 2**32
_MOST_ROUNDS = 4


def sentinels(plane: Array) -> tuple[Array, Array]:
    """Masks of the pixels that mark a lack of data, and of lone counts that ran over."""
    markers, overflows = np.zeros((2, *plane.shape), bool)
    for _ in range(_MOST_ROUNDS):
        bounds = extremes(plane)
        # A sample's range is no wider than the plane's, so it can rule a gap out.
        sampled = sample_of(plane)
        if np.ptp(inner_extremes(sampled, *bounds)) > 0 and not _far_values(sampled, *bounds):
            break
        values = _far_values(plane, *bounds)
        if not values:
            break
        for value in values:
            found = plane == value
            joined = (found[1:] & found[:-1]).sum() + (found[:, 1:] & found[:, :-1]).sum()
            is_count = 0 <= value <= _LARGEST_COUNT and joined < found.sum() / 2
            (overflows if is_count else markers)[found] = True
        plane = np.where(markers | overflows, np.nan, plane)
    return markers, overflows


def _far_values(values: Array, least: float, most: float) -> list[float]:
    low, high = inner_extremes(values, least, most)
    # With only three values, the nearer extreme belongs to the rest.
    rest = high - low or min(low - least, most - high)
    gaps = (
        (least, (low - least) / (_FAR_BELOW_ZERO if least < 0 else _FAR)),
        (most, (most - high) / _FAR),
    )
    return [value for value, gap in gaps if gap > rest]
