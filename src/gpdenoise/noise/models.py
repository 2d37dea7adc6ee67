"""The kinds of noise."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.arrays import Array
from gpdenoise.noise.stabilise import Stabiliser

Parameter = float | Array


class NoiseModel(ABC):
    """A parameter is a number, one for each channel, or a map, in the image's own units."""

    sigma: Parameter

    @abstractmethod
    def draw(self, clean: ArrayLike, rng: np.random.Generator | int | None = None) -> Array:
        """A noisy float64 copy of `clean`, against which the parameters must broadcast."""

    @abstractmethod
    def scaled(self, strength: float) -> Self:
        """The same kind of noise, with its standard deviation multiplied by `strength`."""

    @abstractmethod
    def map_parameters(self, function: Callable[[Parameter], Parameter]) -> Self:
        """The same kind of noise, with `function` applied to each parameter."""

    @abstractmethod
    def stabiliser(self, pixels: Array) -> Stabiliser:
        """For a tile of (sample, y, x) pixels, against which the parameters broadcast."""


@dataclass(frozen=True, eq=False)
class Gaussian(NoiseModel):
    """White noise of the same strength at every level: y = x + sigma * N(0, 1).

    Examples
    --------
    >>> noisy = Gaussian(25).draw(np.zeros((64, 64)), rng=0)
    """

    sigma: Parameter

    def __post_init__(self) -> None:
        object.__setattr__(self, "sigma", _non_negative("sigma", self.sigma))

    def draw(self, clean: ArrayLike, rng: np.random.Generator | int | None = None) -> Array:
        return np.random.default_rng(rng).normal(clean, self.sigma, np.shape(clean))

    def scaled(self, strength: float) -> Self:
        return self if strength == 1 else type(self)(self.sigma * strength)

    def map_parameters(self, function: Callable[[Parameter], Parameter]) -> Self:
        return type(self)(function(self.sigma))

    def stabiliser(self, pixels: Array) -> Stabiliser:
        return Stabiliser(pixels, np.asarray(self.sigma))


def _non_negative(name: str, value: ArrayLike) -> Parameter:
    """A float, or a read-only view in which axes that only repeat a value have length one."""
    values = np.asarray(value)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"{name} is {value!r}; give a number or an array of numbers")
    values = values[..., *(slice(None if stride else 1) for stride in values.strides)]
    if not (values.size and values.min() >= 0 and np.isfinite(values.max())):
        shown = value if values.size < 5 else "negative or not finite in places"
        raise ValueError(f"{name} is {shown}; give finite values of zero or more")
    if values.ndim == 0:
        return float(values)
    values.flags.writeable = False
    return values
