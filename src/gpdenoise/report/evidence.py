"""What an image and its result show of each other, with no noise model.

Both are split into a fine and a middle band of detail, and these into blocks. Noise is what the
flattest blocks hold at each level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter, minimum_filter, uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.report.excerpts import Crop

_BLOCK = 8
_FEWEST_BLOCKS = 16  # in all, and at one level
_MOST_LEVELS = 6
_AROUND = (15, 15, 1)
_TINY = 1e-30


class Evidence(NamedTuple):
    """Ratios of amplitudes, correlations and shares, so none has units."""

    left: float  # of the fine detail in the flattest blocks
    left_coarse: float  # the same, in the middle band
    floor: float  # that detail in the input, over the image's contrast
    evenness: float  # of the input's fine detail: about 0.8 for noise, and less for texture
    likeness: float  # the correlation of what was removed with what is left
    specks: float  # the share of pixels where a lone peak of the noise is left
    at_detail: float  # what the busiest blocks lost, over all that the flattest held
    removed: float  # over the image's contrast
    grain: float  # the correlation of neighbours in what luma lost, beyond that in chroma
    pixels: int


class _Blocks(NamedTuple):
    """Means over blocks and samples. Those of products are (band, block)."""

    level: Array
    busyness: Array
    before: Array
    after: Array
    shared: Array
    specks: Array
    removed: Array
    contrast: Array
    grain: Array  # (luma or chroma, block)


def usable(crop: Crop) -> Array:
    """Pixels away from missing ones, and from padding and saturation, where there is no noise."""
    total = crop.before.sum(-1)
    missing = np.isnan(total)
    total[missing] = 0
    is_constant = maximum_filter(total, 9) == minimum_filter(total, 9)
    return np.asarray(~maximum_filter(is_constant, 9) & ~maximum_filter(missing, 7))


def weigh(crops: Sequence[Crop]) -> Evidence | None:
    """From crops at full resolution. None if they have too few usable pixels."""
    known = np.concatenate([crop.before[np.isfinite(crop.before)][::7] for crop in crops])
    if not known.size or not np.ptp(known):
        return None
    parts = [_blocks(crop, known.mean(), known.std()) for crop in crops]
    blocks = _Blocks(*(np.concatenate(field, -1) for field in zip(*parts, strict=True)))
    count = len(blocks.level)
    if count < _FEWEST_BLOCKS:
        return None
    levels = np.array_split(np.argsort(blocks.level), min(count // _FEWEST_BLOCKS, _MOST_LEVELS))
    levels = [members[np.argsort(blocks.busyness[members])] for members in levels]
    flattest = np.argsort(blocks.busyness)[: count // 5]
    before, after, shared = blocks.before + _TINY, blocks.after, blocks.shared
    left = np.sqrt(np.median(after[:, flattest] / before[:, flattest], 1))
    removed = (before - 2 * shared + after)[1].sum()
    # For the best estimate, E[removed · input] is the noise's variance, however busy the image.
    taken = (before - shared)[1]
    at_detail = [
        taken[m[-(len(m) // 4) :]].mean() / before[1, m[: len(m) // 4]].mean() for m in levels
    ]
    contrast = blocks.contrast.mean() + blocks.level.var()
    return Evidence(
        left[0],
        left[1],
        np.sqrt(np.median(before[:, flattest].sum(0)) / contrast),
        np.median([np.divide(*np.quantile(before[0, m], (0.15, 0.5))) for m in levels]),
        (shared - after)[1].sum() / np.sqrt(abs(removed) * after[1].sum() + _TINY),
        blocks.specks.mean(),
        np.sqrt(max(np.median(at_detail), 0)),
        np.sqrt(blocks.removed.mean() / contrast),
        blocks.grain[0].mean() - max(blocks.grain[1].mean(), 0),
        count * _BLOCK**2,
    )


def lasting(planes: Array) -> float:
    """The share of the fine detail in the plainest blocks that comes back two planes later.

    A ratio of amplitudes, for (plane, y, x) values. Noise has none, and anatomy may have much.
    """
    fine = _bands(np.moveaxis(planes, 0, -1))[0][0]
    shared, power = _pooled(fine[..., 2:] * fine[..., :-2]), _pooled(fine**2)
    shares = (shared / np.where(power > 0, power, np.nan)).ravel()
    shares = shares[np.isfinite(shares)]
    return float(np.sqrt(np.quantile(shares, 0.2).clip(0))) if len(shares) else 0.0


def _blocks(crop: Crop, level: float, unit: float) -> _Blocks:
    assert crop.after is not None
    missing = np.isnan(crop.before + crop.after)
    before, after = (np.where(missing, 0, (x - level) / unit) for x in (crop.before, crop.after))
    kept = _pooled(usable(crop)[..., None]) == 1
    (seen, _), (bands, smooth) = _bands(before), _bands(after)
    coarse = _smoothed(smooth, 4)
    slope = sum(np.square(coarse - np.roll(coarse, 1, axis)) for axis in (0, 1))
    # The roll wraps round, so the first row and column have no slope to give.
    slope = np.pad(np.asarray(slope)[1:, 1:], [(1, 0), (1, 0), (0, 0)])
    removed = before - after
    noise_var, fine_var = uniform_filter(removed**2, _AROUND), bands[0] ** 2
    # A star has flanks in the middle band, and may stand far above the noise.
    is_lone = (fine_var > 25 * uniform_filter(fine_var, _AROUND)) & (fine_var > 6 * bands[1] ** 2)
    specks = is_lone & (fine_var > noise_var) & (fine_var < 25 * noise_var)
    grey = removed.mean(-1, keepdims=True)
    luma, chroma = _evened(grey), _evened(removed - grey)
    fields = (
        smooth,
        (smooth - coarse) ** 2 + 4 * slope,
        seen**2,
        bands**2,
        seen * bands,
        specks,
        removed**2,
        before**2,
        np.array([_with_neighbours(part) for part in (luma, chroma)]),
    )
    blocks = _Blocks(*(_pooled(field)[..., kept] for field in fields))
    return blocks._replace(contrast=blocks.contrast - blocks.level**2)


def _bands(image: Array) -> tuple[Array, Array]:
    """The fine and the middle band, and the rest."""
    first = _smoothed(image, 1)
    second = _smoothed(first, 2)
    return np.array([image - first, first - second]), second


def _smoothed(image: Array, reach: int) -> Array:
    weights = np.zeros(2 * reach + 1)
    weights[::reach] = 0.25, 0.5, 0.25
    return np.asarray(correlate1d(correlate1d(image, weights, 0), weights, 1))


def _evened(values: Array) -> Array:
    """With unit variance everywhere, so that each place counts alike."""
    return np.asarray(values / np.sqrt(uniform_filter(values**2, _AROUND).clip(0) + 1e-16))


def _with_neighbours(values: Array) -> Array:
    return np.mean(values * (np.roll(values, 1, 0) + np.roll(values, 1, 1)), -1, keepdims=True) / 2


def _pooled(values: Array) -> Array:
    """The mean of each whole block of (..., y, x, sample) values."""
    *outer, height, width, samples = values.shape
    rows, columns = height // _BLOCK, width // _BLOCK
    whole = values[..., : rows * _BLOCK, : columns * _BLOCK, :]
    return np.asarray(whole.reshape(*outer, rows, _BLOCK, columns, _BLOCK * samples).mean((-3, -1)))
