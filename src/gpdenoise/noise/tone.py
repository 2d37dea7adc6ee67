"""A photo's tone curve stretches downward noise more than upward, which darkens its mean."""

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.cells import averaged, enlarged, pooled
from gpdenoise.noise.transforms import Mix

_CHANCE_SKEW = 0.05


def darkening(noise: Array, mix: Mix) -> Array:
    """The light that was lost, from the noise. Both are in luma and chroma.

    The median is unmoved by the curve, and lies a sixth of the skewness above the mean. Skew the
    other way is the photons' own.
    """
    unit = np.abs(noise[:, ::4, ::4]).max() or 1.0
    channels = mix.inverse(noise / unit).astype(np.float32)
    power = channels * channels
    variance = averaged(averaged(pooled(power), 3), 3).clip(1e-12)
    skew = averaged(averaged(pooled(power * channels) / variance**1.5, 11), 11)
    lost = (-skew - _CHANCE_SKEW).clip(0, 1) * np.sqrt(variance) / 6
    return enlarged(unit * mix.forward(lost), noise.shape)
