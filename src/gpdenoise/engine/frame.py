"""Between a tile's pixels and the planes that the steps work on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array, Floats, Planes, mirrored_to
from gpdenoise.cells import CELL
from gpdenoise.noise.stabilise import Stabiliser, typical
from gpdenoise.opinion import Opinion
from gpdenoise.steps import Observed

# In units of the noise, about the tile's level. Past this, float32 cannot resolve the noise.
_LARGEST = 1e6


class Frame:
    """A tile as luma and chroma with unit noise, centred, with no holes, and padded to `shape`."""

    def __init__(self, pixels: Array, stabiliser: Stabiliser, shape: tuple[int, ...]) -> None:
        self._pixels, self._stabiliser = pixels, stabiliser
        self._shape = shape
        self._unit = stabiliser.values
        if stabiliser.missing.any():
            # Holes get fresh noise, so that the steps see nothing unusual.
            noise = np.random.default_rng(0).standard_normal(pixels.shape) * stabiliser.missing
            self._unit = self._unit + stabiliser.mix.forward(noise)
        self._level = typical(self._unit)[:, None, None]
        self._noisy = Observed(
            self._planes(self._unit), stabiliser.grain, self._level, float(stabiliser.sigma.mean())
        )

    @property
    def noisy(self) -> Observed:
        if self._stabiliser.photon is None:
            return self._noisy
        gain, offset = self._stabiliser.photon
        counts = self.padded(np.maximum((self._stabiliser.pixels - offset) / gain, 0))
        return self._noisy._replace(photons=_Photons(counts, gain, offset, self))

    @cached_property
    def blind(self) -> Opinion | None:
        if self._stabiliser.blind is None:
            return None
        blind = self._stabiliser.blind()
        cells = tuple(-(-side // CELL) for side in self._shape)
        error, scale, trust = (
            mirrored_to(x, cells) for x in (blind.error, blind.scale, blind.trust)
        )
        return Opinion(self._planes(blind.estimate), error, scale, trust, blind.gave_units)

    def planes_of(self, clean: Array) -> Planes:
        """What a perfect denoiser would make of the tile, if these were its true pixels."""
        clean = np.where(self._stabiliser.missing, self._stabiliser.pixels, clean)
        return self._planes(self._stabiliser.expected(clean))

    def mean(self, estimate: Planes) -> Array:
        """The estimate in the image's units."""
        mean = self._stabiliser.inverse(self._uncentred(estimate))
        np.copyto(mean, self._pixels, where=self._stabiliser.missing | self._stabiliser.exact)
        return mean

    def std(self, variance: Planes, estimate: Planes | None = None) -> Array:
        """Error bars in the image's units, at the level of `estimate` or else of the noisy tile."""
        unit = self._unit if estimate is None else self._uncentred(estimate)
        std = self._stabiliser.std(unit, np.sqrt(self.cropped(variance)))
        np.copyto(std, 0, where=self._stabiliser.exact)
        np.copyto(std, np.nan, where=self._stabiliser.missing)
        return std

    def cropped(self, planes: Array) -> Array:
        return planes[:, : self._pixels.shape[1], : self._pixels.shape[2]]

    def _uncentred(self, estimate: Planes) -> Array:
        """The change alone passes through float32."""
        return self._unit + self.cropped(estimate - self._noisy.planes)

    def _planes(self, unit: Array) -> Planes:
        with np.errstate(over="ignore"):
            centred = np.subtract(unit, self._level, out=np.empty(unit.shape, np.float32))
        return self.padded(centred.clip(-_LARGEST, _LARGEST, out=centred))

    def padded(self, values: Array) -> Floats:
        return mirrored_to(values, self._shape)


@dataclass(frozen=True, eq=False)
class _Photons:
    counts: Floats
    gain: Array
    offset: Array
    frame: Frame

    def planes_of(self, mean_counts: Array) -> Planes:
        return self.frame.planes_of(self.frame.cropped(mean_counts) * self.gain + self.offset)

    def counts_of(self, planes: Planes) -> Floats:
        counts = self.frame.padded((self.frame.mean(planes) - self.offset) / self.gain)
        return np.where(np.isfinite(counts), np.maximum(counts, 0), self.counts)
