"""Explain how white noise's variance depends on the level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from gpdenoise.arrays import Array
from gpdenoise.noise import moments
from gpdenoise.noise.white import Bins

_WORTH_A_PARAMETER = 16  # by how much, in chi-squared, it must improve the fit
_LEAST_SPAN = 1.3  # of the variance, for the level to be said to matter


class Fit(NamedTuple):
    parameters: dict[str, float]
    misfit: float  # chi-squared


@dataclass(frozen=True)
class Channel:
    """The best fit of each kind of noise to one channel."""

    bins: Bins
    least: float  # of its values
    step: float  # between them

    @cached_property
    def gaussian(self) -> Fit:
        bins = self.bins
        variance = bins.variance / _kept(bins.at_bounds).prod(0)
        error = np.hypot(bins.error, 0.2 * bins.at_bounds.sum(0))  # clipped blocks say less
        (level,), misfit = _regress(np.ones((1, len(variance))), variance, error)
        return Fit({"sigma": np.sqrt(level * bins.noise_share())}, misfit)

    @cached_property
    def poisson(self) -> Fit:
        """Its misfit is infinite if the variance does not rise with the level."""
        bins, darkest = self.bins, self.bins.level.min()
        span = np.ptp(bins.level) or 1.0
        design = np.array([np.ones_like(bins.level), (bins.level - darkest) / span])
        (base, rise), misfit = _regress(design, self._unclipped, bins.error)
        if (offset := self._origin_of_counts(rise / span)) is not None:
            return Fit({"gain": self.step, "sigma": 0.0, "offset": offset}, -np.inf)
        if rise <= (_LEAST_SPAN - 1) * max(base, 0):
            return Fit({"gain": 0.0, "offset": 0.0} | self.gaussian.parameters, np.inf)
        share = bins.noise_share()
        gain, base = share * rise / span, share * max(base, 0.25 * bins.variance.min())
        # Variance alone cannot tell read noise from an offset, and only their sum matters.
        offset = 0.0 if base > gain * darkest > 0 else darkest - base / gain / 2 if gain else 0.0
        sigma = np.sqrt(base - gain * (darkest - offset))
        return Fit({"gain": gain, "sigma": sigma, "offset": offset}, misfit)

    @cached_property
    def rician(self) -> Fit:
        """The floor's level gives sigma, unless the variance says that it is not a true floor."""
        table, bins = moments.rician(), self.bins
        sigma, floor = np.sqrt(bins.variance.max()), self._on_floor
        for _ in range(3):
            shape = np.interp(bins.level / sigma, table.mean, table.std) ** 2
            # On the floor the noise is skewed, so the flattest blocks measure low.
            error = np.hypot(bins.error, 0.25 * floor)
            (variance,), misfit = _regress(shape[None], self._unclipped, error)
            sigma = np.sqrt(variance * bins.noise_share())
            if floor.any():
                sigma = min(1.15 * sigma, np.median(bins.level[floor]) / table.mean[0])
                misfit = np.sum((np.log(self._unclipped / shape / sigma**2) / error) ** 2)
        return Fit({"sigma": sigma}, misfit)

    def has_rician_floor(self) -> bool:
        """Magnitudes come down to zero without piling up there, and their mean stays above it."""
        darkest = self.bins.level.min()
        if not (self._on_floor.any() and 0 <= self.least < 0.3 * darkest):
            return False
        return bool(self.bins.at_bounds[0].max() < 0.006 + 0.4 * (self.step / darkest) ** 2)

    @cached_property
    def _on_floor(self) -> Array:
        """Where there is no signal, a magnitude's mean is 1.9 times its std."""
        level = self.bins.level
        ratio = level / np.sqrt(self.bins.variance)
        return np.asarray((ratio > 1.6) & (ratio < 2.25) & (level < 1.3 * level.min()))

    @cached_property
    def _unclipped(self) -> Array:
        return self.bins.variance / _kept(self.bins.at_bounds[1])

    def _origin_of_counts(self, gain: float) -> float | None:
        """Pure counts show in values that come in steps of one photon."""
        bins = self.bins
        for origin in (self.least, 0.0) if bins.at_bounds[0].max() > 0.01 else (0.0,):
            photons = (bins.level - origin) / self.step
            if photons.min() <= 0:
                continue
            fano = np.log(self._unclipped / self.step**2 / photons)
            mean = np.average(fano, weights=bins.weight)
            spread = np.average(np.abs(fano - mean), weights=bins.weight)
            slack = 0.25 / (1 + photons.mean())  # with few photons, flat blocks measure high
            rises = abs(gain / self.step - 1) < 0.3 or photons.max() < 4
            if rises and abs(mean) < 0.08 + slack and spread < 0.1 + slack:
                return origin
        return None


def simplest(channels: Sequence[Channel]) -> str:
    flat = sum(channel.gaussian.misfit for channel in channels)
    rising = sum(min(channel.gaussian.misfit, channel.poisson.misfit) for channel in channels)
    penalty = _WORTH_A_PARAMETER * len(channels) ** 0.5
    if all(channel.has_rician_floor() for channel in channels):
        misfit = sum(channel.rician.misfit for channel in channels)
        if misfit < min(flat + 4, 2 * rising + penalty):
            return "rician"
    return "poisson" if flat > max(rising + penalty, 2 * rising) else "gaussian"


def _kept(share: Array) -> Array:
    """The share of Gaussian noise's variance that is left when this share of it is clipped."""
    signal, _, std = moments.clipped()
    return np.interp(share, [*ndtr(-signal)[::-1], 1], [*std[::-1] ** 2, 0.02])


def _regress(design: Array, variance: Array, error: Array) -> tuple[Array, float]:
    """Least squares on relative errors. Texture only adds, so bins above the fit count for less."""
    fitted, weight = variance, 1 / error
    for _ in range(3):
        scale = weight / np.sqrt(fitted * variance)
        parameters = np.linalg.lstsq((design * scale).T, variance * scale)[0]
        fitted = np.maximum(parameters @ design, 0.2 * variance.min())
        misses = np.log(variance / fitted) / error
        weight = 1 / error / np.sqrt(1 + np.maximum(misses, 0) ** 2 / 9)
    return parameters, float(np.sum(misses**2))
