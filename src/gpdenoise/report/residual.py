"""Compare what was removed, and the noise in the input, with a draw from the noise model.

A draw stands in for each kind's formulas, so clipping, grain and bias are all allowed for.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.report import evidence
from gpdenoise.report.excerpts import Crop

LAGS = 8
_FEWEST = 400  # pixels, for any statistics and for one point of the curve
_DRAWN = 100_000  # pixels, which leave the model's curve smooth
_MOST_DRAWS = 16
_MOST_LEVELS = 14
_FLAT_SHARE = 0.5
_HISTOGRAM = np.linspace(-4, 4, 26)


class Pair(NamedTuple):
    """One statistic, of the data and of the model."""

    x: Array
    found: Array
    expected: Array


class Findings(NamedTuple):
    by_level: list[Pair]  # the noise's std, for each sample
    histogram: Pair  # in units of the model's std
    correlation: Pair  # against distance
    modelled: float  # the model's noise, over that in the input


class _Pixels(NamedTuple):
    """Arrays of (pixel, sample), after a leading axis of draws where they are drawn."""

    level: Array
    slope: Array
    removed: Array
    drawn: Array
    detail: Array
    drawn_detail: Array


def examine(crops: Sequence[Crop]) -> Findings | None:
    """From crops at full resolution. None if there is no noise, or too little to go by."""
    usable = [(crop, mask) for crop in crops if (mask := evidence.usable(crop)).any()]
    count = sum(int(mask.sum()) for _, mask in usable)
    if count < _FEWEST:
        return None
    rng, draws = np.random.default_rng(0), min(math.ceil(_DRAWN / count), _MOST_DRAWS)
    fields = [_fields(crop, mask, draws, rng) for crop, mask in usable]
    # A channel without noise has nothing to compare.
    noisy = np.any([drawn.any((0, 1, 2)) for _, _, drawn in fields], axis=0)
    if not noisy.any():
        return None
    fields = [tuple(field[..., noisy] for field in parts) for parts in fields]
    masks = [mask for _, mask in usable]
    found, expected = (_correlation([parts[i] for parts in fields], masks) for i in (1, 2))
    # Grainy noise hardly shows between adjacent pixels. A bias correlates at every distance.
    lag = 1 if expected[0] - expected[-1] < 0.15 else 3
    gathered = (_gathered(parts, mask, lag) for parts, mask in zip(fields, masks, strict=True))
    pixels = _Pixels(*(np.concatenate(parts, axis=-2) for parts in zip(*gathered, strict=True)))
    by_level = [
        _by_level(_Pixels(*(field[..., sample] for field in pixels)))
        for sample in range(noisy.sum())
    ]
    correlation = Pair(np.arange(1, LAGS + 1), found, expected)
    measured, modelled = np.concatenate([pair[1:] for pair in by_level], axis=1)
    # Texture only ever adds to a measurement, so the higher ratios are the truer.
    ratio = np.quantile(modelled / np.where(measured > 0, measured, np.inf), 0.65)
    return Findings(by_level, _histogram(pixels), correlation, float(ratio))


def _fields(crop: Crop, usable: Array, draws: int, rng: np.random.Generator) -> tuple[Array, ...]:
    """The result, what was removed, and the noise that the model would have added."""
    assert crop.after is not None
    after = np.where(np.isnan(crop.after), crop.after[usable].mean(0), crop.after)
    clean = after if after.shape[-1] > 1 else after[..., 0]
    noisy = np.reshape([crop.noise.draw(clean, rng) for _ in range(draws)], (-1, *after.shape))
    known = crop.before[usable]
    drawn = noisy.clip(known.min(0), known.max(0)) - after
    drawn[..., (noisy == after).all((0, 1, 2))] = 0
    return after, np.nan_to_num(crop.before - after), drawn


def _gathered(fields: Sequence[Array], usable: Array, lag: int) -> _Pixels:
    after, removed, drawn = fields
    smooth = uniform_filter(after.mean(-1), 3)
    slope = sum(np.square(np.gradient(smooth, axis=i)) for i in (0, 1) if smooth.shape[i] > 1)
    slope = np.broadcast_to(uniform_filter(slope, 3)[..., None], after.shape)
    details = _detail(after + removed, lag), _detail(drawn, lag)
    return _Pixels(*(field[..., usable, :] for field in (after, slope, removed, drawn, *details)))


def _detail(values: Array, lag: int) -> Array:
    """The mixed difference, which cancels shading and straight edges. It mirrors at borders."""
    for axis in (-3, -2):
        index = np.abs(np.arange(values.shape[axis]) - lag) % values.shape[axis]
        values = values - values.take(index, axis)
    return values


def _rms(values: Array) -> float:
    return math.sqrt(np.mean(np.square(values)))


def _ratio(first: Array, second: Array) -> float:
    return _rms(first) / (_rms(second) or math.inf)


def _by_level(pixels: _Pixels) -> Pair:
    """The input's noise where it is flattest, which owes nothing to the level that was assumed."""
    order = np.argsort(pixels.level)
    points = []
    for chosen in np.array_split(order, np.clip(len(order) // _FEWEST, 1, _MOST_LEVELS)):
        flat = chosen[pixels.slope[chosen] <= np.quantile(pixels.slope[chosen], _FLAT_SHARE)]
        expected = float(pixels.drawn[:, chosen].std())
        found = expected * _ratio(pixels.detail[flat], pixels.drawn_detail[:, flat])
        points.append((np.median(pixels.level[chosen]), found, expected))
    return Pair(*np.transpose(points))


def _histogram(pixels: _Pixels) -> Pair:
    unit = pixels.drawn.std((0, 1))
    found, expected = (
        np.histogram(values / unit, _HISTOGRAM)[0] / values.size * 100
        for values in (pixels.removed, pixels.drawn[:1])
    )
    return Pair((_HISTOGRAM[1:] + _HISTOGRAM[:-1]) / 2, found, expected)


def _correlation(fields: Sequence[Array], masks: Sequence[Array]) -> Array:
    """At each distance from 1, along rows and columns together."""
    sums, counts = np.zeros((2, LAGS + 1))
    for field, mask in zip(fields, masks, strict=True):
        centred = (field - field[..., mask, :].mean(-2)[..., None, None, :]) * mask[..., None]
        centred = centred.reshape(-1, *field.shape[-3:])
        for values, known in ((centred, mask), (centred.swapaxes(1, 2), mask.T)):
            for lag in range(min(LAGS + 1, len(known))):
                end = len(known) - lag
                sums[lag] += np.einsum("ijkl,ijkl", values[:, :end], values[:, lag:])
                counts[lag] += np.count_nonzero(known[:end] & known[lag:])
    covariance = sums / counts.clip(1)
    return covariance[1:] / (covariance[0] or 1)
