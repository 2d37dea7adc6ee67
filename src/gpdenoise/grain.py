"""The spectrum of unit-variance noise, as its log amplitude in four octaves. Zeros mean white."""

import numpy as np

from gpdenoise.arrays import Array

OCTAVES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2])  # cycles per pixel


def radial_frequency(shape: tuple[int, ...]) -> Array:
    """Cycles per pixel at each entry of a 2-D FFT."""
    return np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))


def amplitude(grain: Array, shape: tuple[int, ...]) -> Array:
    """The noise's amplitude at each entry of a 2-D FFT."""
    octave = np.log2(np.maximum(radial_frequency(shape), OCTAVES[0]))
    return np.exp(np.interp(octave, np.log2(OCTAVES), grain))


def normalised(grain: Array) -> Array:
    """The same shape of spectrum, for noise of unit variance."""
    return grain - 0.5 * np.log(np.mean(amplitude(grain, (64, 64)) ** 2))


def coefficient_variance(grain: Array, basis: Array) -> Array:
    """The noise in each coefficient of the separable transform whose rows are `basis`."""
    response = np.abs(np.fft.fft(basis, 32)) ** 2 / 32
    return response @ amplitude(grain, (32, 32)) ** 2 @ response.T
