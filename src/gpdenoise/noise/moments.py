"""The mean and std of noisy values, tabulated against the signal, where no formula inverts them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, i0e, i1e, ndtr, xlogy

from gpdenoise.arrays import Array


class Moments(NamedTuple):
    signal: Array
    mean: Array
    std: Array


@cache
def anscombe() -> Moments:
    """Of 2 √(n + 3/8), where n is a Poisson count."""
    signal, n = np.linspace(0, 6, 49) ** 2, np.arange(100)[:, None]
    chance = np.exp(xlogy(n, signal) - signal - gammaln(n + 1))
    mean = (chance * 2 * np.sqrt(n + 3 / 8)).sum(0)
    return Moments(signal, mean, np.sqrt(4 * (signal + 3 / 8) - mean**2))


@cache
def clipped() -> Moments:
    """Of max(signal + N(0, 1), 0)."""
    signal = np.linspace(0, 5, 26)
    density = np.exp(-(signal**2) / 2) / np.sqrt(2 * np.pi)
    mean = signal * ndtr(signal) + density
    return Moments(signal, mean, np.sqrt(signal * mean + ndtr(signal) - mean**2))


@cache
def rician() -> Moments:
    """Of |signal + N(0, 1) + i N(0, 1)|."""
    signal = np.append(np.linspace(0, 4, 33), np.geomspace(4.4, 1000, 30))
    q = signal**2 / 4
    mean = np.sqrt(np.pi / 2) * ((1 + 2 * q) * i0e(q) + 2 * q * i1e(q))
    return Moments(signal, mean, np.sqrt(signal**2 + 2 - mean**2))
