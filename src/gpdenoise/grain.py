"""The spectrum of unit-variance noise, as its log amplitude in four octaves. Zeros mean white."""

from functools import cache

import numpy as np

from gpdenoise.arrays import Array

OCTAVES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2])  # cycles per pixel


def radial_frequency(shape: tuple[int, ...]) -> Array:
    """Cycles per pixel at each entry of a 2-D FFT."""
    return np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))


def amplitude(grain: Array, shape: tuple[int, ...]) -> Array:
    """The noise's amplitude at each entry of a 2-D FFT."""
    return amplitude_at(grain, radial_frequency(shape))


def amplitude_at(grain: Array, frequency: Array) -> Array:
    octave = np.log2(np.maximum(frequency, OCTAVES[0]))
    return np.exp(np.interp(octave, np.log2(OCTAVES), grain))


def normalised(grain: Array) -> Array:
    """The same shape of spectrum, for noise of unit variance."""
    return grain - 0.5 * np.log(np.mean(amplitude(grain, (64, 64)) ** 2))


def coefficient_variance(grain: Array, basis: Array) -> Array:
    """The noise in each coefficient of a separable transform. `basis` has rows of unit length."""
    if not grain.any():
        return np.ones((len(basis),) * 2)
    response = np.abs(np.fft.fft(basis, 32)) ** 2 / 32
    return response @ amplitude(grain, (32, 32)) ** 2 @ response.T


def fitted(frequency: Array, power: Array) -> tuple[float, Array]:
    """The sigma and grain that best match a spectrum's power at these radial frequencies."""
    half_octave = np.rint(2 * np.log2(frequency.clip(OCTAVES[0], OCTAVES[-1]))).astype(int).ravel()
    _, ring, size = np.unique(half_octave, return_inverse=True, return_counts=True)
    design = np.log([amplitude_at(row, frequency.ravel()) for row in np.eye(len(OCTAVES))])
    averaging = (ring == np.arange(len(size))[:, None]) / size[:, None]
    rings = averaging @ power.ravel()
    rings = np.maximum(rings, 1e-6 * rings.max())
    # Each step matches the rings' mean power, which the mean of their logarithms would understate.
    step, grain = np.linalg.pinv(averaging @ design.T), np.zeros(len(OCTAVES))
    for _ in range(3):
        grain += step @ np.log(rings / (averaging @ np.exp(2 * grain @ design))) / 2
    # Four octaves cannot follow every curve, but the total is to be right.
    grain += np.log(power.sum() / np.exp(2 * grain @ design).sum()) / 2
    unit = normalised(grain)
    return float(np.exp(grain[0] - unit[0])), unit


@cache
def octave_shares(shape: tuple[int, ...]) -> Array:
    """Weights over a 2-D FFT, with a mean of one, that average the power round each octave."""
    frequency = radial_frequency(shape)
    tents = np.log([amplitude_at(row, frequency) for row in np.eye(len(OCTAVES))])
    tents *= frequency > OCTAVES[0] / 2
    return tents / tents.mean((1, 2), keepdims=True)


def from_octave_powers(powers: Array) -> Array:
    """The grain whose power, averaged by `octave_shares`, is in these proportions."""
    shares, grain = octave_shares((64, 64)), np.zeros(len(OCTAVES))
    for _ in range(3):
        grain += np.log(powers / (shares * amplitude(grain, (64, 64)) ** 2).mean((1, 2))) / 2
    return normalised(grain)
