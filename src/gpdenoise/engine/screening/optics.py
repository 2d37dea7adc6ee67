"""Which peaks are narrower than the optics could have made them.

A Gaussian spot's width shows in its *spill*: the product of the peak's two neighbours along an
axis, over the square of the peak. That does not depend on where in the pixel the spot is centred.
"""

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.peaks import Peaks

# Spills. A spot one pixel wide at half its height has the second, once pixels have integrated it.
_SHARPEST, _ONE_PIXEL, _ELONGATED, _RESOLVED = 0.0025, 0.018, 0.1, 0.25
# Multiples of the noise.
_PROOF, _LIKELY, _BRIGHT, _CLEAR = 4.5, 2, 15, 6
_SIDES_ERROR = 0.55  # of the mean of four sides, and of the ground under them
_TAIL = 0.001  # the density at which lone peaks are the tail of the noise


def spill(peaks: Peaks) -> Array:
    """(peak, axis)"""
    return (peaks.sides.clip(0) / peaks.height[:, None, None]).prod(-1)


def are_stars(peaks: Peaks) -> Array:
    """Round spots, bright enough to show how wide the optics make a point."""
    both = spill(peaks)
    seen = (peaks.sides > 2.5 * peaks.noise[:, None, None]).all((1, 2))
    return seen & (both.max(1) < 3 * both.min(1)) & (both.min(1) > _SHARPEST / 2)


def are_narrow(peaks: Peaks) -> Array:
    return spill(peaks).min(1) < _RESOLVED / 2


def too_narrow(peaks: Peaks, area: int) -> Array:
    """Each on its own evidence, or on that of its kind among a plane's `area` pixels."""
    if not are_narrow(peaks).any():
        return np.zeros(len(peaks.y), bool)
    stars = spill(peaks).mean(1)[are_stars(peaks)]
    least: float | Array = min(stars.min(initial=np.inf) / 2, _ONE_PIXEL)
    if not len(stars):
        # It takes an impossible peak to cast doubt on others, and a lone one only on its like.
        is_lone = peaks.sides.max((1, 2)) < 3 * peaks.noise
        proven = _shortfall(peaks, 2 * _SHARPEST) > _PROOF
        least = np.where(np.any(proven & ~is_lone) | (proven.any() & is_lone), least, _SHARPEST)
    is_undersampled = np.any(stars < _RESOLVED)
    is_track = (spill(peaks).max(1) > _ELONGATED) & ~is_undersampled  # or else a blend of stars
    shortfall = _shortfall(peaks, np.where(is_track, _ONE_PIXEL, least))
    found = shortfall > _PROOF
    if is_undersampled:  # fainter stars than these would pass for specks
        return found | _lone_in_numbers(peaks, area) & (peaks.sign < 0)
    bright = (peaks.height > _BRIGHT * peaks.noise) & are_narrow(peaks)
    if found[bright].sum() >= max(bright.sum() / 2, 2):
        found |= bright & (shortfall > _LIKELY)
    return found | _lone_in_numbers(peaks, area)


def _shortfall(peaks: Peaks, least_spill: float | Array) -> Array:
    """How far the sides fall short of those of the narrowest spot, in units of the noise."""
    sides = peaks.sides / peaks.noise[:, None, None]
    sides = np.where(sides < -3, -sides, sides.clip(-1))  # ringing comes of resampling a true spot
    wanted = (least_spill * (peaks.height / peaks.noise - 1) ** 2)[:, None]
    low, high = sides.min(-1), sides.max(-1)
    # To reach that product, raise both sides alike, or the lower one alone.
    both = (np.sqrt((high - low) ** 2 + 4 * wanted) - high - low) / np.sqrt(2)
    one = wanted / high.clip(1e-9) - low
    return np.linalg.norm(np.minimum(both, one).clip(0), axis=1)


def _lone_in_numbers(peaks: Peaks, area: int) -> Array:
    """Peaks too faint to judge alone, if as a group they do not lift their neighbours."""
    height, lift = peaks.height / peaks.noise, peaks.sides.mean((1, 2)) / peaks.noise
    lone = lift < 2 * _SIDES_ERROR
    dark, bright = (lone & (peaks.sign == sign) for sign in (-1, 1))
    found = np.zeros_like(lone)
    for sign, members in ((-1, dark), (1, bright)):
        group = (peaks.sign == sign) & (height > _CLEAR) & (lift < 0.3 * height)
        weights = np.minimum(height[group], 2 * _CLEAR) ** 2  # or one would speak for all
        bound = weights @ (lift / height)[group] + 3 * _SIDES_ERROR * np.sqrt(weights.sum())
        is_sharp = bound < np.sqrt(_SHARPEST) * weights.sum()
        if found.sum() > max(_TAIL * area, members.sum() / 1.5):
            found |= members  # the other tail of the noise, without which there would be a bias
        elif is_sharp and sign < 0 and members.sum() > _TAIL * area:
            found |= members
        elif is_sharp and np.sum(members & group) > members.sum() / 3:
            found |= members & group  # not the tail of skewed noise, which carries signal
    return found
