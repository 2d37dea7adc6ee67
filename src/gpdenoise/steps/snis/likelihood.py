"""A tile's luma in the bank's units, and the likelihood of example patches given it."""

from functools import lru_cache

import numpy as np

from gpdenoise.arrays import Floats, Indices, Planes
from gpdenoise.steps import Observed, Photons
from gpdenoise.steps.snis.bank import Bank, Index, padded
from gpdenoise.steps.snis.units import Units, find_units
from gpdenoise.steps.snis.weights import gaussian_costs, poisson_costs

_DARKEST = 0.004  # of the examples' range: a stray photon must not rule an example out


class GaussianLikelihood:
    def __init__(self, noisy: Observed, guide: Planes, bank: Bank, index: Index) -> None:
        self._bank, self._planes, self.free_level = bank, guide, np.float32(bank.free_level)
        scale = len(guide) ** 0.5 / noisy.sigma  # from grey to luma
        same = Units((bank.white - bank.black) * scale, bank.black * scale - noisy.level.flat[0])
        self._gain, self._offset = map(np.float32, find_units(bank, index, guide[0], 1.0, same))
        self.observed = (noisy.planes[0] - self._offset) / self._gain
        self.guide = (guide[0] - self._offset) / self._gain
        self.noise_var = float(self._gain) ** -2
        self._padded = padded(self.observed)

    def costs(self, corners: Indices, candidates: Indices) -> Floats:
        mosaic, size = self._bank.pixels, self._bank.size
        costs = gaussian_costs(
            self._padded, corners, mosaic, candidates, size, self._bank.free_level
        )
        return costs / np.float32(self.noise_var)

    def planes_of(self, luma: Floats) -> Planes:
        return np.concatenate([[luma * self._gain + self._offset], self._planes[1:]])


class PoissonLikelihood:
    """The sum of the colours' counts is a Poisson count too, and stands for luma."""

    free_level = np.float32(0)

    def __init__(self, photons: Photons, guide: Planes, bank: Bank, index: Index) -> None:
        self._bank, self._photons = bank, photons
        self._colours = photons.counts_of(guide)
        counts, expected = photons.counts.sum(axis=0), self._colours.sum(axis=0)
        level = max(float(expected.mean()), 0.01)
        # Most likely, the counts are in proportion to the examples' own values.
        dark = max(bank.black / (bank.white - bank.black), 0)
        gain = level / (bank.mean + dark)
        units = find_units(bank, index, expected, level, Units(gain, gain * dark), rescale=True)
        self._gain, self._offset = map(np.float32, units)
        self.observed = (counts - self._offset) / self._gain
        self.guide = (expected - self._offset) / self._gain
        self.noise_var = level / units.gain**2
        self._padded = padded(counts)
        self._means = _means(bank, round(units.offset / units.gain, 2))

    def costs(self, corners: Indices, candidates: Indices) -> Floats:
        size = self._bank.size
        return poisson_costs(
            self._padded, corners, *self._means, float(self._gain), candidates, size
        )

    def planes_of(self, luma: Floats) -> Planes:
        change = (luma - self.guide) * self._gain / len(self._colours)
        return self._photons.planes_of(np.maximum(self._colours + change, 0))


@lru_cache(maxsize=1)
def _means(bank: Bank, dark: float) -> tuple[Floats, Floats]:
    """The examples as mean counts over the gain, and their logarithms."""
    means = np.maximum(bank.pixels + np.float32(dark), np.float32(_DARKEST))
    return means, np.log(means)


Likelihood = GaussianLikelihood | PoissonLikelihood


def likelihood_of(noisy: Observed, guide: Planes, bank: Bank, index: Index) -> Likelihood:
    if noisy.photons is None:
        return GaussianLikelihood(noisy, guide, bank, index)
    return PoissonLikelihood(noisy.photons, guide, bank, index)
