"""Noise that is measured from what differs between the frames of a series."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise import grain as grains
from gpdenoise.arrays import Array
from gpdenoise.colour import opponent_basis
from gpdenoise.noise import moments
from gpdenoise.noise.correlated import Camera
from gpdenoise.noise.leftover import (
    FEWEST_FRAMES,
    FREQUENCY,
    IS_FINE,
    MOST_FRAMES,
    SIDE,
    Leftover,
    leftover,
)
from gpdenoise.noise.models import (
    Gaussian,
    NoiseModel,
    Parameter,
    PoissonGaussian,
    Rician,
    Seed,
    as_number,
)
from gpdenoise.noise.stabilise import Stabiliser
from gpdenoise.noise.transforms import by_position, local_mean

_BINS = 10
_ROUNDS = 3
_RING, _HOLE = 9, 3  # pixels across
_WHITE = 0.12  # grain that stays this close to zero is no more than the error in measuring it
_RAYLEIGH = (np.pi / (4 - np.pi)) ** 0.5  # mean over std, of a magnitude with no signal


@dataclass(frozen=True, eq=False)
class Series(Camera):
    """Noise as `Camera` describes it, times a map that each tile's frames give as it is denoised.

    With `magnitude`, the noise is Rician, and `std` is that of the real and imaginary parts.
    `strength` is the factor by which `std` has been scaled since it was measured.

    Examples
    --------
    >>> noise = Series(levels=[0, 255], std=[[3, 8]], grain=[[0, 0, 0, 0]])
    >>> noisy = noise.draw(np.full((30, 64, 64), 100.0), rng=0)
    """

    kind = "series"
    recorded = ("levels", "std", "grain", "magnitude", "strength")
    optional: ClassVar = ("magnitude", "strength")
    magnitude: bool = False
    strength: float = 1.0
    place: Parameter = field(default=1.0, repr=False)  # one tile's map

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.magnitude, bool):
            raise ValueError(f"magnitude is {self.magnitude!r}; give true or false")
        as_number("strength", self.strength)
        # Normalising leaves a trace in white noise's zeros, and the steps tell white by those.
        object.__setattr__(self, "grain", self.grain * (np.abs(self.grain) > 1e-9))

    def scaled(self, strength: float) -> Self:
        return replace(self, std=self.std * strength, strength=self.strength * strength)

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        rng = np.random.default_rng(rng)
        real = super().draw(clean, rng)
        return np.hypot(real, super().draw(np.zeros(real.shape), rng)) if self.magnitude else real

    def stabilise(self, tile: Stabiliser) -> None:
        if self.magnitude:
            self._check(len(tile.pixels))
            Rician(self.sigma * self.place).stabilise(tile)
            tile.grain[:] = self.grain
            return
        super().stabilise(tile)
        tile.grain[:] = self.grain
        if np.ndim(self.place):
            tile.apply(by_position(tile.values, np.asarray(self.place)[None]))

    def mapped(self, frames: Sequence[Array]) -> Self:
        """With the map of one tile's (sample, y, x) frames, if they can give one."""
        middle = max((len(frames) - MOST_FRAMES) // 2, 0)
        seen = read(np.array(frames[middle : middle + MOST_FRAMES])) if self.strength else None
        if seen is None or len(seen.variance) != len(self.std):
            return self
        place = self.scaled(1 / self.strength)._map(seen)
        return replace(self, place=place.clip(1 / 4, 4))

    def agrees_with(self, model: NoiseModel) -> bool:
        """Whether a white model gives much the same noise, at all but the extreme levels."""
        levels = self.levels[2:-2] if len(self.levels) > 4 else self.levels
        column = model.map_parameters(lambda values: np.reshape(values, (-1, 1)))
        if self.magnitude and not isinstance(model, Rician):
            return False
        if isinstance(column, PoissonGaussian):
            theirs = column.variance(levels)
        elif isinstance(column, Gaussian | Rician):
            theirs = np.square(column.sigma)
        else:
            return False
        ratios = np.mean(theirs, axis=0) / np.interp(levels, self.levels, np.mean(self.std**2, 0))
        return bool(abs(ratios.mean() - 1) < 0.06 and np.abs(ratios - 1).max() < 0.15)

    def _level(self, grey: Array) -> Array:
        # A level that shared the pixel's own noise would bias the frames' mean, which is far
        # quieter than one frame. So it comes from a ring.
        wide, own = (n**2 * local_mean(grey, n) for n in (_RING, _HOLE))
        return (wide - own) / (_RING**2 - _HOLE**2)

    def _map(self, seen: Leftover) -> Array:
        # Motion that is left over is coarser than the noise, so it shows in the spectrum.
        power = grains.amplitude_at(self.grain[0], FREQUENCY) ** 2
        purity = np.minimum(1.05 * seen.fine * power.sum() / power[IS_FINE].sum(), 1)
        place = np.ones(seen.level.shape)
        for _ in range(_ROUNDS if self.magnitude else 1):
            expected = self._variance(seen.level, place)
            place = np.sqrt(seen.smoothed(purity * (seen.variance / expected).mean(0)))
        return place

    def _variance(self, level: Array, place: Array) -> Array:
        """Of each plane at these levels, but for the map's own factor."""
        if self.magnitude:
            _, mean, std = moments.rician()
            return np.square(self.sigma * np.interp(level / (self.sigma * place), mean, std))[None]
        least = 1e-3 * self.std.max()
        return np.square([np.interp(level, self.levels, row.clip(least)) for row in self.std])

    def _in_words(self, sigma: str) -> str:
        words = super()._in_words(sigma).partition(" ")[2]
        return f"{'Rician ' * self.magnitude}{words}, mapped from the frames"


def read(film: Array) -> Leftover | None:
    """The noise in (frame, sample, y, x), unless the frames are too few, or too empty."""
    if len(film) < FEWEST_FRAMES or min(film.shape[2:]) < SIDE:
        return None
    basis = opponent_basis(np.ones(film.shape[1]))
    with np.errstate(invalid="ignore"):
        seen = leftover(np.einsum("ps,tsyx->tpyx", basis, film))
    if not len(seen.power):
        return None
    return seen._replace(level=seen.level / len(basis) ** 0.5)


def measure(films: Sequence[Array]) -> tuple[Series, float] | None:
    """The noise that these films share, and the spread of its map's logarithm."""
    pairs = [(film, own) for film in films if (own := read(film)) and own.freedom.any()]
    if 2 * len(pairs) < max(len(films), 1):
        return None
    seen = [own for _, own in pairs]
    known = [own.freedom > 0 for own in seen]

    def joined(maps: Sequence[Array]) -> Array:
        return np.concatenate([m[..., where] for m, where in zip(maps, known, strict=True)], -1)

    level, variance = joined([s.level for s in seen]), joined([s.variance for s in seen])
    if not variance.any():
        return None
    grain = np.array(
        [_grain(power) for power in np.concatenate([s.power for s in seen]).swapaxes(0, 1)]
    )
    if len(variance) == 1 and _has_rayleigh_ground(pairs):
        noise = Series(np.zeros(1), np.sqrt([[variance.mean()]]), grain, magnitude=True)
        places = joined(list(map(noise._map, seen)))
        typical = np.sqrt(np.mean(places**2))
        return replace(noise, std=noise.std * typical), float(np.log(places).std())
    # Brightness and place each explain part of the noise, so each is fitted given the other.
    places = np.ones_like(level)
    for _ in range(_ROUNDS):
        noise = Series(*_curve(level, variance * np.mean(places**2) / places**2), grain)
        places = joined(list(map(noise._map, seen)))
    return noise, float(np.log(places).std())


def _curve(level: Array, variance: Array) -> tuple[Array, Array]:
    """Levels, and each plane's std at them."""
    shares = np.concatenate([[0.02], np.arange(1, _BINS) / _BINS, [0.98]])
    bins = np.digitize(level, np.unique(np.quantile(level, shares)))
    sizes = np.bincount(bins)
    levels, *means = (
        np.bincount(bins, v)[sizes > 0] / sizes[sizes > 0] for v in (level, *variance)
    )
    curve = np.array(means)
    if len(levels) > 2:
        # A passing flash is brighter than any pixel's mean, and has photon noise to match.
        slope = np.polyfit(levels - levels[0], curve.T, 1)[0]
        further = 4 * (levels[-1] - levels[0])
        slope *= slope * further > curve[:, -1]
        levels = np.append(levels, levels[-1] + further)
        curve = np.column_stack([curve, curve[:, -1] + slope * further])
    return levels, np.sqrt(curve)


def _grain(power: Array) -> Array:
    """From each window's spectrum. The quietest say most, as the scene's changes only ever add."""
    totals = power.mean((1, 2), keepdims=True)
    if not totals.any():
        return np.zeros(len(grains.OCTAVES))
    shapes = power[totals.ravel() > 0] / totals[totals.ravel() > 0]
    coarse = shapes[:, ~IS_FINE].mean(1)
    grain = grains.fitted(FREQUENCY, shapes[coarse <= np.quantile(coarse, 0.75)].mean(0))[1]
    return grain * (np.abs(grain).max() > _WHITE)


def _has_rayleigh_ground(pairs: Sequence[tuple[Array, Leftover]]) -> bool:
    """Whether much of the scene is as dark as a magnitude can be, and has that distribution."""
    relative, total = [], 0
    for film, seen in pairs:
        if np.nanmin(film) < 0:
            return False
        is_dark = seen.level < 1.15 * _RAYLEIGH * np.sqrt(seen.smoothed(seen.variance[0]))
        is_dark &= (seen.freedom > 0) & (seen.level > 0)
        relative.append((film[:, 0, is_dark] / seen.level[is_dark]).ravel())
        total += len(film) * int(np.count_nonzero(seen.freedom))
    values = np.concatenate(relative)
    if len(values) < max(0.05 * total, 2000):
        return False
    # Counts with the same mean over std are more often zero, and less often near it.
    is_near_zero = 0.035 < np.mean(values < 0.25) < 0.065 and np.mean(values == 0) < 0.015
    return bool(is_near_zero and abs(values.mean() / values.std() / _RAYLEIGH - 1) < 0.05)
