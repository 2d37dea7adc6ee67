"""Dense print, such as a QR code, has the spectrum of noise. But it has two tones, and noise many.

Kurtosis less squared skewness is 1 for two tones, and no signal has less. If a share s of the
variance is Gaussian noise, it is at least 1 + 4s − 2s², which bounds s.
"""

import numpy as np

from gpdenoise.arrays import Array, Floats
from gpdenoise.cells import averaged, enlarged, pooled

_WINDOW = 7  # cells
_TWO_TO_MANY = (0.45, 0.65)  # kurtosis to spare. Heavily clipped noise comes down to the second.
_SLACK = (1.5, 3)  # times the bound: from a variance that is believed, to one that is not
# Neighbours' correlation in print. Lone photons have less, and the edge of a saturated patch more.
_DENSE = (0.15, 0.3, 0.72, 0.8)


def overstatement(plane: Array, noise: Floats) -> Floats:
    """By how much a map of the noise's log variance is too high, in each cell."""
    x = plane - enlarged(averaged(pooled(plane), 13), plane.shape)
    square = x * x
    runs = x * (np.roll(x, 1, 0) + np.roll(x, 1, 1)) / 2
    terms = (x, square, square * x, square * square, runs)
    mean, second, third, fourth, joint = (averaged(pooled(term), _WINDOW) for term in terms)
    variance = np.maximum(second - mean**2, 1e-30)
    skew = third - mean * (3 * variance + mean**2)
    peak = fourth - mean * (4 * skew + mean * (6 * variance + mean**2))
    spare = ((peak - skew**2 / variance) / variance**2 - 1).clip(1e-4, 2)
    excess = noise - np.log(variance * (1 - np.sqrt(1 - spare / 2)))
    doubt = np.interp(excess, np.log(_SLACK), (0, 1)) * np.interp(spare, _TWO_TO_MANY, (1, 0))
    doubt *= np.interp((joint - mean**2) / variance, _DENSE, (0, 1, 1, 0))
    return (doubt * excess).astype(np.float32)
