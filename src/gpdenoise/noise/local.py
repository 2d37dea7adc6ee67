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
from gpdenoise.noise.models import as_parameter
from gpdenoise.noise.stabilise import Blind, Stabiliser
from gpdenoise.noise.transforms import Mix, Replace, by_position

_BIAS = 0.05  # in std, at most
_CHANCE_SKEW = 0.05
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
        if not isinstance(strength := as_parameter("strength", self.strength), float):
            raise ValueError(f"strength is {self.strength!r}; give one number")
        object.__setattr__(self, "ceiling", ceiling)
        object.__setattr__(self, "strength", strength)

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
        reading = blind.read(tile.values)
        stripes = np.broadcast_arrays(*map(bands, tile.values, reading.removed, strict=True))
        if np.any(stripes):
            tile.apply(Replace(tile.values - min(self.strength, 1) * np.array(stripes)))
            reading = blind.read(tile.values)
        # As logarithms of std: what the network found, and how far that is overruled.
        found = reading.smooth_noise() / 2
        push = (np.log(self.strength) - _spill(tile.values, found)).astype(np.float32)
        push[0] -= self._excess(tile.pixels, found[0], reading.octaves[:, 0])
        sigma = enlarged(np.exp(found + push, dtype=np.float64), tile.values.shape)
        reach = enlarged(_TAILS * np.exp(abs(push) - push.clip(max=0)), sigma.shape)
        removed = reading.removed / sigma
        tails = removed - removed.clip(-reach, reach)
        values = tile.values - tails * sigma
        if len(values) == 3:
            values += (
                min(self.strength, 1)
                * _darkening(reading.removed / self.sigma, tile.mix)
                * self.sigma
            )
        tile.apply(Replace(values))
        tile.apply(by_position(tile.values, sigma))
        tile.grain[:] = list(map(white_if_flat, self.grain))
        scale, trust = 2 * (found + push), np.exp(-((push / _OVERRULED) ** 2))
        # Noise has no mean. Without this, a bias too small for the training loss shifts the hue.
        bias = averaged(averaged(pooled(reading.removed), 11), 11) / pooled(sigma)
        removed -= tails + enlarged(bias.clip(-_BIAS, _BIAS), sigma.shape)
        tile.blind = partial(
            Blind, tile.values - removed, reading.error - scale, scale, trust, True
        )

    def _excess(self, pixels: Array, found: Floats, octaves: Floats) -> Array:
        """By how much luma's grain passes the ceiling. Texture is never white, so white may."""
        level = averaged(pooled(pixels).mean(0), 3)
        excess = found + np.log(np.interp(level, self.levels, 1 / self.ceiling))
        tilt = averaged(octaves[1] - octaves[-1], 9)
        return excess.clip(0) * np.interp(tilt, _WHITE_TO_GRAINY, (0, 1))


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


def _darkening(removed: Array, mix: Mix) -> Array:
    """How much light a photo's tone curve took from its noise's mean, in luma and chroma.

    The curve stretches downward noise more than upward, and so skews it. The median is unmoved, and
    lies a sixth of the skewness above the mean. Skew the other way is the photons' own.
    """
    channels = mix.inverse(removed).astype(np.float32)
    power = channels * channels
    variance = averaged(averaged(pooled(power), 3), 3).clip(1e-12)
    skew = averaged(averaged(pooled(power * channels) / variance**1.5, 11), 11)
    return enlarged(
        mix.forward((-skew - _CHANCE_SKEW).clip(0, 1) * np.sqrt(variance) / 6), removed.shape
    )
