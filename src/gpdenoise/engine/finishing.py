"""Adjustments for the eye, to a tile's (sample, y, x) result. Luma is the mean of the samples."""

import numpy as np

from gpdenoise.arrays import Array

Result = tuple[Array, Array | None]  # the mean, and any std


def with_chroma_of(result: Result, other: Result) -> Result:
    """The luma of one result, and the chroma of another."""
    (mean, std), (other_mean, other_std) = result, other
    combined = other_mean + _luma_between(mean, other_mean)
    if std is None or other_std is None:
        return combined, None
    return combined, np.sqrt((std**2 + 2 * other_std**2) / 3)


def with_grain(result: Result, noisy: Array, share: float) -> Result:
    """Put back a share of the luma that was removed."""
    mean, std = result
    grain = share * _luma_between(noisy, mean)
    return mean + grain, None if std is None else np.hypot(std, grain)


def _luma_between(first: Array, second: Array) -> Array:
    """Zero where any sample is missing."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num((first - second).mean(0), posinf=0, neginf=0)
