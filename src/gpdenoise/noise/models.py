"""What every noise model can do, and the kinds whose pixels are independent."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.arrays import Array
from gpdenoise.noise import moments
from gpdenoise.noise.moments import Moments
from gpdenoise.noise.stabilise import Stabiliser, typical
from gpdenoise.noise.transforms import Anscombe, Curve, Floor, by_position, local_mean
from gpdenoise.noise.words import numbers

Parameter = float | Array
Seed = np.random.Generator | int | None

# Below this std, a lone photon among zeros would stand out as a star.
_LEAST_ROOT_STD = 0.7
# The typical error of a denoised background, in units of sigma.
_RICIAN_MARGIN = 0.05


class NoiseModel(ABC):
    """A parameter is a number, one for each channel, or a map, in the image's own units."""

    kind: ClassVar[str]
    # The fields that are parameters, and the power of the noise's std that each scales with.
    parameters: ClassVar[dict[str, int]] = {"sigma": 1}
    # Whether models of several planes join into one, by giving each parameter a value for each.
    is_joinable: ClassVar[bool] = True
    # What its JSON record holds beside the kind, and which of those a reader may do without.
    recorded: ClassVar[tuple[str, ...]] = ("sigma",)
    optional: ClassVar[tuple[str, ...]] = ()
    _by_kind: ClassVar[dict[str, type[NoiseModel]]] = {}
    sigma: Parameter

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            NoiseModel._by_kind.setdefault(cls.kind, cls)

    def __post_init__(self) -> None:
        for name, power in self.parameters.items():
            object.__setattr__(
                self, name, as_parameter(name, getattr(self, name), signed=not power)
            )

    @abstractmethod
    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        """A noisy float64 copy of `clean`, against which the parameters must broadcast."""

    @property
    def is_read_blind(self) -> bool:
        """Whether the blind network has a say in the result."""
        return False

    def scaled(self, strength: float) -> Self:
        """The same kind of noise, with its standard deviation multiplied by `strength`."""
        if strength == 1:
            return self
        powers = self.parameters.items()
        return self.replaced(
            {name: getattr(self, name) * strength**power for name, power in powers}
        )

    def map_parameters(self, function: Callable[[Parameter], Parameter]) -> Self:
        """The same kind of noise, with `function` applied to each parameter."""
        return self.replaced({name: function(getattr(self, name)) for name in self.parameters})

    def by_sample(self) -> Self:
        """For (sample, y, x) pixels, if each parameter is a number or one for each sample."""
        return self.map_parameters(lambda values: np.reshape(values, (-1, 1, 1)))

    def stabiliser(self, pixels: Array) -> Stabiliser:
        """For a tile of (sample, y, x) pixels, against which the parameters broadcast."""
        tile = Stabiliser(pixels)
        self.stabilise(tile)
        return tile

    @abstractmethod
    def stabilise(self, tile: Stabiliser) -> None:
        """Apply the transforms that leave luma and chroma with noise of unit variance."""

    def replaced(self, changes: dict[str, Any]) -> Self:
        return replace(self, **changes)  # type: ignore[type-var]

    def describe(self) -> str:
        """The noise in plain words."""
        if not np.any(self.sigma):
            return "no noise, sigma 0"
        return self._in_words(f"sigma {numbers(self.sigma)}")

    def _in_words(self, sigma: str) -> str:
        return f"{self.kind} noise, {sigma}"

    def to_record(self) -> dict[str, Any]:
        """The model as plain numbers and lists, which JSON can hold. It always gives `sigma`."""
        record = {"kind": self.kind} | {name: self._plain(name) for name in self.recorded}
        return record | {"sigma": record.get("sigma", np.squeeze(self.sigma).tolist())}

    def _plain(self, name: str) -> Any:
        values = np.asarray(getattr(self, name))
        # One value for each sample is a plain list, whatever other axes an image has.
        is_list = name in self.parameters and values.ndim and values.size == values.shape[-1]
        return (values.ravel() if is_list else values).tolist()

    @staticmethod
    def from_record(record: object) -> NoiseModel:
        """The model, of any kind, that `to_record` gave this for."""
        kinds = NoiseModel._by_kind
        kind = record.get("kind") if isinstance(record, dict) else None
        if not isinstance(record, dict) or not isinstance(kind, str) or kind not in kinds:
            raise ValueError(f"kind is {kind!r}; give one of {', '.join(kinds)}")
        cls, given = kinds[kind], set(record) - {"kind"}
        if given - {*cls.recorded, "sigma"} or set(cls.recorded) - given - set(cls.optional):
            raise ValueError(f"{kind} noise has {sorted(given)}; give {', '.join(cls.recorded)}")
        return cls._from_plain({name: record[name] for name in cls.recorded if name in record})

    @classmethod
    def _from_plain(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)


@dataclass(frozen=True, eq=False)
class Gaussian(NoiseModel):
    """White noise of the same strength at every level: y = x + sigma * N(0, 1).

    Clipping at black or white is inferred from the pixels, and its bias is removed.

    Examples
    --------
    >>> noisy = Gaussian(25).draw(np.zeros((64, 64)), rng=0)
    """

    kind = "gaussian"
    sigma: Parameter

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        return np.random.default_rng(rng).normal(np.asarray(clean), self.sigma, np.shape(clean))

    def stabilise(self, tile: Stabiliser) -> None:
        sigma = tile.positive(self.sigma)
        clips = tile.allow_for_clipping(lambda level: sigma)
        tile.even_out([_near(moments.clipped(), *clip) for clip in clips])
        tile.divide_by(sigma)

    def _in_words(self, sigma: str) -> str:
        return f"white Gaussian noise, {sigma}"


@dataclass(frozen=True, eq=False)
class PoissonGaussian(NoiseModel):
    """Photon and read noise: y = offset + gain * Poisson((x - offset) / gain) + sigma * N(0, 1).

    The variance at level x is `gain * (x - offset) + sigma**2`. The defaults describe photon
    counts, and a gain of zero is Gaussian noise. With `blend`, the blind network's estimate is
    blended in, as for `Local`: that gains on real detectors, and takes 1.7 times as long.

    Examples
    --------
    >>> counts = PoissonGaussian().draw(np.full((64, 64), 4.0), rng=0)
    """

    kind = "poisson"
    parameters: ClassVar = {"gain": 2, "sigma": 1, "offset": 0}
    recorded = optional = ("gain", "sigma", "offset", "blend")
    gain: Parameter = 1.0
    sigma: Parameter = 0.0
    offset: Parameter = 0.0
    blend: bool = False

    @property
    def is_read_blind(self) -> bool:
        return self.blend

    def scaled(self, strength: float) -> Self:
        return self if strength == 1 else replace(super().scaled(strength), blend=False)

    def variance(self, level: ArrayLike) -> Array:
        return np.maximum(self.gain * np.subtract(level, self.offset) + np.square(self.sigma), 0)

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        rng, clean = np.random.default_rng(rng), np.asarray(clean, np.float64)
        counted = (np.asarray(self.gain) > 0) & np.isfinite(clean)
        light = np.where(counted, np.maximum(clean - self.offset, 0), 0)
        counts = rng.poisson(light / np.where(counted, self.gain, 1))
        return rng.normal(np.where(counted, self.offset + self.gain * counts, clean), self.sigma)

    def stabilise(self, tile: Stabiliser) -> None:
        # So small a gain leaves the noise Gaussian, and the root still invertible.
        local_gain = tile.positive(np.maximum(self.gain, 1e-4 * self.sigma))
        intercept = tile.per_sample(np.square(self.sigma) - local_gain * self.offset)
        gain = local_gain.mean((1, 2), keepdims=True)
        zero = -intercept.mean((1, 2), keepdims=True) / gain
        if not np.any(self.sigma) and np.all(self.gain):
            tile.photon = local_gain, tile.per_sample(self.offset)

        clips = tile.allow_for_clipping(lambda level: np.sqrt(self.variance(level)))
        root = Anscombe(
            tile.pixels, gain, zero, tile.per_sample(self.offset).mean((1, 2), keepdims=True)
        )
        tile.apply(root)
        _, mean, std = moments.anscombe()
        few_photons = [Curve(mean, np.maximum(std, _LEAST_ROOT_STD))] * len(gain)
        near_clips = (_near(moments.clipped(), root.forward(b), np.sign(u)) for b, u in clips)
        tile.even_out([few_photons, *near_clips])

        def variance_of_root(level: Array) -> Array:
            return gain * (np.maximum(level - zero, 0) + gain)

        if intercept[0].size > 1:
            level = local_mean(tile.pixels, 9)
            ratio = (self.variance(level) + local_gain**2) / variance_of_root(level)
            tile.apply(by_position(tile.values, np.sqrt(ratio)))
        tile.to_planes(np.sqrt(variance_of_root(typical(tile.pixels)[:, None, None])).ravel())
        if self.blend:
            tile.blind = tile.read_blind

    def describe(self) -> str:
        if not np.any(self.gain):
            return Gaussian(self.sigma).describe()
        read = f", read noise sigma {numbers(self.sigma)}" if np.any(self.sigma) else ""
        offset = f", offset {numbers(self.offset)}" if np.any(self.offset) else ""
        return (
            f"Poisson noise, which grows with brightness: gain {numbers(self.gain)}{read}{offset}"
        )


@dataclass(frozen=True, eq=False)
class Rician(NoiseModel):
    """The noise of magnitude images, as in MRI: y = |x + sigma * (N(0, 1) + i N(0, 1))|.

    It lifts black to 1.25 sigma, and denoising takes that floor away.

    Examples
    --------
    >>> background = Rician(10).draw(np.zeros((64, 64)), rng=0)
    """

    kind = "rician"
    sigma: Parameter

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        rng, part = np.random.default_rng(rng), Gaussian(self.sigma)
        return np.hypot(part.draw(clean, rng), part.draw(np.zeros(np.shape(clean)), rng))

    def stabilise(self, tile: Stabiliser) -> None:
        sigma, zero = tile.positive(self.sigma), tile.per_sample(0.0)
        tile.apply(Floor(moments.rician(), zero, sigma, _RICIAN_MARGIN))
        tile.even_out([_near(moments.rician(), zero, sigma)])
        tile.divide_by(sigma)

    def _in_words(self, sigma: str) -> str:
        return f"Rician noise, {sigma}"


def _near(table: Moments, bounds: Array, units: Array) -> list[Curve]:
    """For each sample, the share of the noise that is left near a bound."""
    pairs = zip(bounds.ravel(), units.mean((1, 2)), strict=True)
    return [
        Curve(np.sort(bound + unit * table.mean), table.std[:: 1 if unit > 0 else -1])
        for bound, unit in pairs
    ]


def as_number(name: str, value: float) -> float:
    if not isinstance(number := as_parameter(name, value), float):
        raise ValueError(f"{name} is {value!r}; give one number")
    return number


def as_parameter(name: str, value: ArrayLike, *, signed: bool = False) -> Parameter:
    """A float, or a read-only view in which axes that only repeat a value have length one."""
    values = np.asarray(value)
    if values.dtype.kind not in "iuf":
        raise TypeError(f"{name} is {value!r}; give a number or an array of numbers")
    values = values[..., *(slice(None if stride else 1) for stride in values.strides)]
    if not (values.size and np.isfinite([values.min(), values.max()]).all()) or (
        not signed and values.min() < 0
    ):
        fault = "not finite in places" if signed else "negative or not finite in places"
        shown = value if values.size < 5 else fault
        raise ValueError(
            f"{name} is {shown}; give finite values{'' if signed else ' of zero or more'}"
        )
    if values.ndim == 0:
        return float(values)
    values = values if values.dtype.kind == "f" else values.astype(np.float64)
    values.flags.writeable = False
    return values
