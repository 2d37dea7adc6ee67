"""Noise that follows no simple law, and is read from each place in the image."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.ndimage import minimum_filter

from gpdenoise.arrays import Array, Floats
from gpdenoise.cells import averaged, enlarged, pooled
from gpdenoise.noise import blind
from gpdenoise.noise.bands import bands
from gpdenoise.noise.correlated import Camera, white_if_flat
from gpdenoise.noise.models import as_number, as_parameter
from gpdenoise.noise.stabilise import Stabiliser
from gpdenoise.noise.tone import darkening
from gpdenoise.noise.transforms import Replace, by_position
from gpdenoise.opinion import Opinion

_BANDS_LEFT = 0.35  # the share that is too broad to tell from the scene
_BIAS = 0.05  # in std, at most
_TAILS = 3.5  # in std: the steps would take noise beyond this for detail
_WHITE_TO_GRAINY = (0.25, 0.5)  # the log power at 1/8 of a cycle per pixel, over that at 1/2
_OVERRULED = 0.35  # at a strength of e to this power, the blind estimate has a third of its say


@dataclass(frozen=True, eq=False)
class Local(Camera):
    """Noise that may vary with place, level and direction, as nearly all real noise does.

    A network reads it afresh around every pixel of the image that is denoised, and `strength`
    scales what it finds. `levels`, `std` and `grain` sum up the image that was measured, as in
    `Camera`, and are what `draw` imitates. `ceiling` is the most grain in luma, at each of
    `levels`, that is taken for noise and not for texture.
    """

    kind = "local"
    recorded = (*Camera.recorded, "ceiling", "strength")
    optional = ("strength",)
    ceiling: Array
    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        ceiling = np.atleast_1d(as_parameter("ceiling", np.array(self.ceiling)))
        if ceiling.shape != self.levels.shape or not ceiling.all():
            raise ValueError(f"ceiling is {self.ceiling!r}; give a positive number for each level")
        object.__setattr__(self, "ceiling", ceiling)
        object.__setattr__(self, "strength", as_number("strength", self.strength))

    @property
    def is_read_blind(self) -> bool:
        return True

    def scaled(self, strength: float) -> Self:
        return replace(super().scaled(strength), strength=self.strength * strength)

    def stabilise(self, tile: Stabiliser) -> None:
        if not self.sigma * self.strength:
            return Camera(self.levels, 0 * self.std, self.grain).stabilise(tile)
        self._check(len(tile.pixels))
        tile.to_planes(np.full(len(self.std), self.sigma))
        share = min(self.strength, 1)  # of the corrections that come before denoising
        reading = _without_bands(tile, share)
        # As logarithms of std: what the network found, and how far that is overruled.
        found = reading.smooth_noise() / 2
        push = (np.log(self.strength) - _spill(tile.values, found)).astype(np.float32)
        push[0] -= self._excess(tile.pixels, found[0], reading.octaves[:, 0])
        sigma = enlarged(np.exp(found + push, dtype=np.float64), tile.values.shape)
        reach = enlarged(_TAILS * np.exp(abs(push) - push.clip(max=0)), sigma.shape)
        removed = (reading.removed / sigma).clip(-reach, reach)
        values = tile.values - reading.removed + removed * sigma
        if len(values) == 3:
            values += share * darkening(reading.removed, tile.mix)
        tile.apply(Replace(values))
        tile.apply(by_position(values, sigma))
        tile.grain[:] = list(map(white_if_flat, self.grain))
        # Noise has no mean. Without this, a bias too small for the training loss shifts the hue.
        bias = averaged(averaged(pooled(reading.removed), 11), 11) / pooled(sigma)
        estimate = tile.values - removed + enlarged(bias.clip(-_BIAS, _BIAS), sigma.shape)
        scale, trust = 2 * (found + push), np.exp(-((push / _OVERRULED) ** 2))
        tile.blind = partial(
            Opinion, estimate, reading.error - scale, scale, trust, gave_units=True
        )

    def _excess(self, pixels: Array, found: Floats, octaves: Floats) -> Array:
        """By how much luma's grain passes the ceiling. Texture is never white, so white may."""
        level = averaged(pooled(pixels).mean(0), 3)
        excess = found + np.log(np.interp(level, self.levels, 1 / self.ceiling))
        tilt = averaged(octaves[1] - octaves[-1], 9)
        return excess.clip(0) * np.interp(tilt, _WHITE_TO_GRAINY, (0, 1))


def _without_bands(tile: Stabiliser, share: float) -> blind.Reading:
    """Take any out of the tile, and read what is left."""
    reading = blind.read(tile.values)
    found = np.broadcast_arrays(*map(bands, tile.values, reading.removed, strict=True))
    if not np.any(found):
        return reading
    tile.apply(Replace(tile.values - share * np.array(found)))
    reading = blind.read(tile.values)
    left = np.log(_BANDS_LEFT**2 * np.mean(np.square(found), (1, 2), keepdims=True) + 1e-300)
    return reading._replace(error=np.logaddexp(reading.error, left).astype(np.float32))


def _spill(planes: Array, found: Array) -> Array:
    """How far the network overstates quiet cells beside far louder ones, as in linear light."""
    excess = found - minimum_filter(found, 15, axes=(1, 2)) - np.log(4)
    if excess.max() <= 0:
        return np.zeros_like(found)
    steps = np.diff(planes, append=planes[..., -1:])
    seen = 0.5 * np.log(np.maximum(pooled(steps * steps), 1e-300))
    # Clipped cells are quiet too, but their mean is still to be found.
    is_free = pooled((steps == 0) / 1) < 0.4
    return np.minimum(excess, found - seen - np.log(2)).clip(0) * is_free
