"""Denoise traces through time, without rounding off a sudden rise."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from gpdenoise.arrays import Array

_LEVELS = 5
_THRESHOLD, _PLAIN = 2.5, 3.6  # standard deviations


def shrunk(traces: Array) -> Array:
    """Columns with noise of unit variance, shrunk in the Haar basis at every shift."""
    count = len(traces)
    smooth, details = np.concatenate([traces, traces[::-1]]), []
    for level in range(min(_LEVELS, count.bit_length() - 2)):
        later = np.roll(smooth, -(2**level), axis=0)
        smooth, detail = (smooth + later) / 2, (smooth - later) / 2
        power = np.maximum(detail**2 * 2 ** (level + 1), 1e-12)
        # A trace that is rough throughout, as over diffusion directions, keeps its Wiener gain.
        overall = 1 - 1 / np.minimum(power, 20).mean(0)
        # A peak is sharp only with the small details that lie beside its rise.
        beside = maximum_filter1d(power, 2 ** (level + 1) + 1, axis=0, mode="wrap")
        local = np.maximum(1 - (_THRESHOLD**2 / power) ** 2, 1 - (_PLAIN**2 / beside) ** 2)
        details.append(detail * np.maximum(local, overall).clip(0))
    for level, detail in reversed(list(enumerate(details))):
        smooth = (smooth + detail + np.roll(smooth - detail, 2**level, axis=0)) / 2
    return smooth[:count]
