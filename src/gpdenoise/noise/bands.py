"""Offsets that whole rows or columns share. A network sees too little of a line to find them."""

import numpy as np
from scipy.linalg import solveh_banded

from gpdenoise.arrays import Array
from gpdenoise.cells import averaged, enlarged, pooled

_BEYOND_CHANCE = 3  # in variance
_SMOOTH = 0.6  # the power of slow changes between rows, over quick ones: 1/3 for white offsets
_PERIODIC = 0.4  # the median power over the mean: 0.7 for white offsets
_UNDERSTATED = 2.5  # the network removes only a part of them
_SCENE = 0.12  # how far the scene's own steps between rows vary, against the offsets
_EDGE = 5  # a step of so many offsets belongs to the scene
_SHORTEST = 64  # pixels
_COLUMNS = 400  # that are read, about


def bands(plane: Array, removed: Array) -> Array | float:
    """In the rows and columns of a plane, given what the blind network removed from it."""
    return _in_rows(plane, removed) + np.transpose(_in_rows(plane.T, removed.T))


def band_std(plane: Array, removed: Array) -> float:
    """Of the rows' offsets. The network must suspect them, and they must jump as no scene does."""
    height, width = plane.shape
    if min(height, width) < _SHORTEST:
        return 0.0
    stretches = removed[:, : width // 16 * 16].reshape(height, -1, 16).mean(2)
    suspected, chance = (
        _variance(stretches.mean(1)),
        np.median(np.diff(stretches) ** 2) * 16 / width,
    )
    if suspected <= _BEYOND_CHANCE * chance:
        return 0.0
    steps, spread = _steps(plane)
    slow, quick = _variance(steps[1:] + steps[:-1]), _variance(np.diff(steps))
    # Blinds or a grating repeat, and so have little power at most frequencies.
    power = abs(np.fft.rfft(steps * np.hanning(len(steps)))[len(steps) // 4 :]) ** 2
    if slow >= _SMOOTH * quick or np.median(power) < _PERIODIC * power.mean():
        return 0.0
    variance = quick / 6 - np.median(spread) * np.pi / 4 / min(width, _COLUMNS)
    return float(np.sqrt(np.clip(variance, 0, _UNDERSTATED**2 * suspected)))


def _variance(values: Array, axis: int | None = None) -> Array:
    """About zero, by a median, so that a few long edges do not count."""
    return np.asarray(np.median(values**2, axis) / 0.455)


def _steps(plane: Array) -> tuple[Array, Array]:
    """The usual step from each row to the next, and the variance of the steps about it."""
    steps = np.diff(plane[:, :: max(plane.shape[1] // _COLUMNS, 1)], axis=0)
    usual = np.median(steps, 1)
    return usual, _variance(steps - usual[:, None], 1)


def _in_rows(plane: Array, removed: Array) -> Array | float:
    if not (size := band_std(plane, removed)):
        return 0.0
    steps, spread = _steps(plane := plane / size)
    weight = (abs(steps) < _EDGE) / (np.pi / 2 * spread / min(plane.shape[1], _COLUMNS) + _SCENE**2)
    # The offsets of unit variance that best explain those steps.
    before, after = np.append(0, weight), np.append(weight, 0)
    pull = -np.diff(weight * steps, prepend=0, append=0)
    offsets = solveh_banded(np.array([-before, 1 + before + after]), pull)[:, None]
    return size * offsets * _gain(np.diff(plane, axis=0), np.diff(offsets, axis=0), spread[:, None])


def _gain(steps: Array, expected: Array, spread: Array) -> Array:
    """How strong the bands are in each place: a gamma, or clipping, hides them in highlights."""
    reach = 3 * np.sqrt(spread + 1)
    seen = expected + (steps - expected).clip(-reach, reach)
    terms = np.stack([seen * expected, np.broadcast_to(expected**2, seen.shape)])
    terms = averaged(averaged(pooled(np.pad(terms, [(0, 0), (0, 1), (0, 0)], "edge")), 5), 5)
    return enlarged((terms[0] / (terms[1] + 1e-9)).clip(0, 2), (len(steps) + 1, steps.shape[1]))
