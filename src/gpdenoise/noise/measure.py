"""Measure white Gaussian noise.

Its DCT coefficients are independent, so blocks can be chosen for flatness by their low frequencies
and measured, without bias, by their high ones (Ponomarenko and others, doi:10.1117/12.713644).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dctn

from gpdenoise.arrays import Array

_SIZE = 8
_BLOCKS = 5000
_FREQUENCY = np.add.outer(np.arange(_SIZE), np.arange(_SIZE)).ravel()


def white_sigma(planes: Array) -> float:
    """One sigma for (..., y, x), from a sample of bounded size."""
    if min(planes.shape[-2:]) < _SIZE:
        return _thin_sigma(planes)
    windows = sliding_window_view(planes, (_SIZE, _SIZE), (-2, -1), subok=True)
    count = int(np.prod(windows.shape[:-2]))
    chosen = np.random.default_rng(0).integers(count, size=min(count, _BLOCKS))
    blocks = windows[np.unravel_index(chosen, windows.shape[:-2])].astype(np.float64)
    blocks = blocks[np.isfinite(blocks).all((1, 2))]
    # Borders, padding and saturation show as a row or column of equal values.
    flat = [(np.ptp(blocks, axis=axis) == 0).any(1) for axis in (1, 2)]
    blocks = blocks[~(flat[0] | flat[1])]
    if len(blocks) == 0:
        return 0.0
    power = dctn(blocks, axes=(1, 2), norm="ortho").reshape(len(blocks), -1) ** 2
    flattest = np.argsort(power[:, (_FREQUENCY > 0) & (_FREQUENCY < 8)].sum(1))
    return float(np.sqrt(power[flattest[: 1 + len(blocks) // 4]][:, _FREQUENCY >= 8].mean()))


def _thin_sigma(planes: Array) -> float:
    steps = np.diff(planes.astype(np.float64), axis=int(np.argmax(planes.shape[-2:])) - 2)
    steps = steps[np.isfinite(steps)]
    return float(np.median(np.abs(steps)) / (0.6745 * np.sqrt(2))) if steps.size else 0.0
