"""The kinds of noise whose neighbouring pixels are correlated."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise import grain as grains
from gpdenoise.arrays import Array
from gpdenoise.colour import opponent_basis
from gpdenoise.noise.models import NoiseModel, Parameter, Seed, as_parameter
from gpdenoise.noise.stabilise import Stabiliser
from gpdenoise.noise.transforms import Curve, Mix, by_luma, local_mean
from gpdenoise.noise.words import graininess, numbers

_FLAT = 0.02  # grain that stays this close to zero is white


@dataclass(frozen=True, eq=False)
class Correlated(NoiseModel):
    """Gaussian noise with a power spectrum: y = x + ifft2(sqrt(psd) * fft2(N(0, 1))).

    `psd` is 2-D, of any size, in the order of `numpy.fft.fft2`, and its mean is the variance: white
    noise filtered by `kernel` has `abs(fft2(kernel, (64, 64))) ** 2`. If `sigma` is given, `psd`
    sets only the spectrum's shape. Denoising uses its average over directions.

    Examples
    --------
    >>> psd = abs(np.fft.fft2(np.full((2, 2), 5.0), (64, 64))) ** 2
    >>> round(Correlated(psd).sigma)
    10
    """

    kind = "correlated"
    is_joinable = False
    recorded = ("sigma", "grain")
    psd: Array = field(repr=False)
    sigma: Parameter = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        psd = as_parameter("psd", np.array(self.psd))
        if isinstance(psd, float) or psd.ndim != 2 or not psd.any():
            raise ValueError(
                f"psd has shape {np.shape(psd)}; give a 2-D power spectrum that is not all zero"
            )
        if self.sigma is None:
            object.__setattr__(self, "sigma", np.sqrt(psd.mean()))
        super().__post_init__()
        object.__setattr__(self, "psd", psd * (np.mean(np.square(self.sigma)) / psd.mean() or 1))

    @classmethod
    def from_grain(cls, sigma: Parameter, grain: ArrayLike) -> Self:
        """From the spectrum's log amplitude at 1/16, 1/8, 1/4 and 1/2 of a cycle per pixel."""
        return cls(grains.amplitude(_as_grain(grain, 1)[0], (64, 64)) ** 2, sigma)

    @cached_property
    def grain(self) -> Array:
        power = self._power((64, 64))
        return grains.fitted(grains.radial_frequency(power.shape), power)[1]

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        clean = np.asarray(clean, np.float64)
        y, x = (0, 1) if clean.ndim == 3 and clean.shape[-1] <= 4 else (-2, -1)
        shape = np.moveaxis(clean, (y, x), (-2, -1)).shape
        noise = _filtered_noise(np.sqrt(self._power(shape[-2:])), shape, rng)
        return clean + self.sigma * np.moveaxis(noise, (-2, -1), (y, x))

    def stabilise(self, tile: Stabiliser) -> None:
        tile.divide_by(tile.positive(self.sigma))
        tile.grain[:] = white_if_flat(self.grain)

    def _in_words(self, sigma: str) -> str:
        return f"correlated noise, {sigma}, {graininess(self.grain)}"

    @classmethod
    def _from_plain(cls, fields: dict[str, Any]) -> Self:
        return cls.from_grain(**fields)

    def _power(self, shape: tuple[int, ...]) -> Array:
        """The spectrum on another grid, for unit variance."""
        power = self.psd
        for length in shape:
            old, new = np.fft.fftfreq(len(power)), np.fft.fftfreq(length)
            power = np.array([np.interp(new, old, line, period=1) for line in power.T])
        return power / (power.mean() or 1)


@dataclass(frozen=True, eq=False)
class Camera(NoiseModel):
    """Noise as a camera leaves it: level-dependent, grainy, and shared between colour channels.

    It is independent in the planes (R+G+B)/√3, (R−B)/√2 and (R−2G+B)/√6, or in the one plane of a
    grey image. `std` has a row for each plane, which gives its noise at each of `levels`, the mean
    of the channels. `grain` has a row for each plane, which gives the spectrum's log amplitude at
    1/16, 1/8, 1/4 and 1/2 of a cycle per pixel. `sigma` is a typical channel's typical noise.

    Examples
    --------
    >>> noise = Camera(levels=[0, 255], std=[[8, 3]], grain=[[1.0, 0.8, 0.3, -0.7]])
    >>> noisy = noise.draw(np.full((64, 64), 100.0), rng=0)
    """

    kind = "camera"
    parameters: ClassVar = {}
    is_joinable = False
    recorded: ClassVar[tuple[str, ...]] = ("levels", "std", "grain")
    levels: Array
    std: Array
    grain: Array
    sigma: Parameter = field(init=False)

    def __post_init__(self) -> None:
        levels = np.atleast_1d(as_parameter("levels", np.array(self.levels), signed=True))
        std = np.atleast_2d(as_parameter("std", np.array(self.std)))
        if levels.ndim != 1 or np.any(np.diff(levels) <= 0):
            raise ValueError(f"levels is {self.levels!r}; give a list of increasing numbers")
        if std.shape not in ((1, len(levels)), (3, len(levels))):
            raise ValueError(
                f"std has shape {std.shape}; give one row, or three for colour, "
                f"with a value for each of the {len(levels)} levels"
            )
        checked = {"levels": levels, "std": std, "grain": _as_grain(self.grain, len(std))}
        for name, value in (checked | {"sigma": float(np.sqrt(np.mean(std**2)))}).items():
            object.__setattr__(self, name, value)

    def scaled(self, strength: float) -> Self:
        return self if strength == 1 else replace(self, std=self.std * strength)

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        clean, colour = np.asarray(clean, np.float64), len(self.std) == 3
        axis = -1 if colour and clean.shape[-1] == 3 else 0
        samples = np.moveaxis(clean, axis, 0) if colour else clean[None]
        self._check(len(samples))
        rng, level = np.random.default_rng(rng), samples.mean(0)
        planes = [
            _filtered_noise(grains.amplitude(grain, level.shape[-2:]), level.shape, rng)
            * np.interp(level, self.levels, std)
            for std, grain in zip(self.std, self.grain, strict=True)
        ]
        noise = Mix(opponent_basis(np.ones(len(planes)))).inverse(np.array(planes))
        return clean + np.moveaxis(noise, 0, axis).reshape(clean.shape)

    def stabilise(self, tile: Stabiliser) -> None:
        self._check(len(tile.pixels))
        # A plane without noise, such as the chroma of a grey picture, is given a trace of it.
        std = np.maximum(self.std, 1e-3 * tile.positive(self.sigma).max())
        level = self._level(tile.pixels.mean(0))
        tile.to_planes(np.full(len(std), np.sqrt(np.mean(std**2))))
        tile.apply(by_luma(tile.values, level, [Curve(self.levels, row) for row in std]))
        tile.grain[:] = list(map(white_if_flat, self.grain))

    def _level(self, grey: Array) -> Array:
        """At which each pixel's noise is looked up."""
        return local_mean(grey, 5)

    def _in_words(self, sigma: str) -> str:
        std = np.sqrt(np.mean(self.std**2, axis=0))
        weakest, strongest = (
            f"{numbers(std[i])} at level {numbers(self.levels[i])}"
            for i in (std.argmin(), std.argmax())
        )
        by_level = "" if std.max() < 1.1 * std.min() else f" ({weakest}, {strongest})"
        chroma = np.sum(self.std[1:] ** 2) / np.sum(self.std**2)
        colour = f", {chroma:.0%} of it in colour" if len(self.std) > 1 else ""
        return f"{self.kind} noise, {sigma}{by_level}, {graininess(self.grain[0])}{colour}"

    def _check(self, samples: int) -> None:
        if samples != len(self.std):
            made, given = ("grey", "colour") if samples == 3 else ("colour", "grey")
            raise ValueError(
                f"noise describes {made} images but this one is {given}; measure it on one like it"
            )


def _as_grain(grain: ArrayLike, planes: int) -> Array:
    rows = np.atleast_2d(as_parameter("grain", np.array(grain), signed=True))
    if rows.shape != (planes, len(grains.OCTAVES)) or np.abs(rows).max() > 30:
        raise ValueError(
            f"grain is {grain!r}; give four log amplitudes for each of {planes} planes"
        )
    return np.array([grains.normalised(row) for row in rows])


def white_if_flat(grain: Array) -> Array:
    return grain * (np.abs(grain).max() > _FLAT)


def _filtered_noise(amplitude: Array, shape: tuple[int, ...], rng: Seed) -> Array:
    white = np.random.default_rng(rng).standard_normal(shape)
    return np.fft.ifft2(amplitude * np.fft.fft2(white)).real
