"""What the blind network finds in a bounded sample of an image."""

from typing import NamedTuple

import numpy as np

from gpdenoise import grain
from gpdenoise.arrays import Array
from gpdenoise.cells import averaged, pooled
from gpdenoise.noise import blind
from gpdenoise.noise.bands import band_std
from gpdenoise.noise.blocks import level_bins
from gpdenoise.noise.models import NoiseModel
from gpdenoise.noise.stabilise import Stabiliser

_SIDE = 112  # of a piece
_PIECES = 9
_TRIED = 4  # pieces that are looked at for each that is read
_UNEVEN = 3.5  # how far noise at one level varies with place, under a lens's shading
_NEAR = 7  # cells, over which the network's variances are steady


class Survey(NamedTuple):
    """Of the cells that hold data, which lie along each array's last axis."""

    level: Array  # the mean of the channels
    is_free: Array  # of pixels at the least or the greatest value, nearby
    variance: Array  # (plane, cell): the noise's
    nearby: Array  # (plane, cell): its logarithm, averaged over the neighbourhood
    seen: Array  # (plane, cell): the same, of all fine detail, whether noise or not
    octaves: Array  # (octave, plane, cell): its power round each, over its variance
    sureness: Array  # (plane, cell): from 1 on flat ground, to 0 where detail hides the noise
    moments: Array  # (2, cell): the second and fourth, of what the network removes from luma
    banding: float  # the std of the offsets of rows, or of columns

    def average(self, values: Array) -> Array:
        """Over the cells in whose luma the noise shows. It tends to zero where there are few."""
        return np.asarray(values @ self.sureness[0] / (self.sureness[0] + 0.02).sum())

    def tint(self) -> float:
        """How far luma's spectrum is from white, as a logarithm."""
        return float(np.abs(self.average(np.log(self.octaves[:, 0]))).max())

    def curves(self) -> tuple[Array, Array, Array]:
        """Levels, and each plane's std at those and its grain, as `Camera` takes them."""
        groups = level_bins(self.level, np.arange(len(self.level)), 8)
        levels, first = np.unique([self.level[group].mean() for group in groups], return_index=True)
        std = np.sqrt([self.variance[:, groups[i]].mean(1) for i in first]).T
        return levels, std, np.array(list(map(grain.from_octave_powers, self.octaves.mean(2).T)))

    def ceiling(self, levels: Array) -> Array:
        """The most noise in luma that is credible at each level.

        Where an image has quiet parts both darker and brighter, far more grain than theirs is
        more likely texture. Clipped parts are quiet for another reason, and do not count.
        """
        gap, least = 0.04 * np.ptp(self.level), max(0.03 * len(self.level), 50)
        most = np.full(len(levels), 100 * np.sqrt(self.variance[0].max()))
        for index, level in enumerate(levels):
            sides = [self.is_free & (sign * (self.level - level) > gap) for sign in (-1, 1)]
            if min(map(np.count_nonzero, sides)) > least:
                quiet = max(np.quantile(self.nearby[0, side], 0.15) for side in sides)
                most[index] = _UNEVEN * np.exp(quiet / 2)
        return most


def pieces(image: Array) -> list[Array]:
    """Of (..., sample, y, x), as float64 (sample, y, x): spread out, and where there is data."""
    *series, _, height, width = image.shape
    planes = list(np.ndindex(*series))
    small = height * width * len(planes) <= _PIECES * _SIDE**2
    sides = (height, width) if small else (min(height, _SIDE), min(width, _SIDE))
    wanted = max(_PIECES * _SIDE**2 // (sides[0] * sides[1]), 1)
    tops, lefts = (
        np.linspace(0, length - side, min(-(-length // side), 6)).astype(int)
        for length, side in zip((height, width), sides, strict=True)
    )
    places = [(plane, top, left) for plane in planes for top in tops for left in lefts]
    found = []
    for plane, top, left in _spread(places, _TRIED * min(wanted, 64)):
        piece = image[plane][:, top : top + sides[0], left : left + sides[1]]
        found.append(np.ma.filled(piece.astype(np.float64), np.nan))
    shares = np.array([_with_data(piece).mean() for piece in found])
    chosen = np.flatnonzero(shares > 0.3 * shares.max())
    return [found[index] for index in _spread(list(chosen), min(wanted, 64))]


def _spread[Item](items: list[Item], most: int) -> list[Item]:
    """By the golden ratio, so as to fall on no lattice."""
    order = np.argsort(np.arange(len(items)) * 0.6180339887 % 1)
    return [items[index] for index in order[:most]]


def _with_data(piece: Array) -> Array:
    """The cells that are neither missing nor perfectly flat."""
    with np.errstate(invalid="ignore"):
        steps = np.abs(np.diff(piece, append=piece[..., -1:])).sum(0)
    return pooled(steps) > 0


def survey(sample: list[Array], law: NoiseModel | None = None) -> Survey:
    """In the image's own units, or in those in which the noise of `law` would be one."""
    columns, stripes = [], []
    samples = np.concatenate([piece.reshape(len(piece), -1) for piece in sample], 1)
    low, high = (bound(samples, 1)[:, None, None] for bound in (np.nanmin, np.nanmax))
    for piece in sample[:: 2 if law and len(sample[0]) > 1 else 1]:
        tile, kept = Stabiliser(piece), _with_data(piece)
        if law:
            law.by_sample().stabilise(tile)
        else:
            tile.to_planes(np.ones(len(piece)))
        reading = _apart(tile.values) if law else blind.read(tile.values)
        noise, weight = reading.noise.astype(np.float64), averaged(kept / 1, _NEAR)
        detail = pooled(np.diff(tile.values, append=tile.values[..., -2:-1]) ** 2) / 2
        maps = (
            pooled(tile.pixels.mean(0)),
            averaged(pooled(((piece == low) | (piece == high)).any(0) / 1), 3) < 0.02,
            np.exp(noise),
            averaged(noise * kept, _NEAR) / np.maximum(weight, 1e-9),
            np.log((averaged(detail * kept, _NEAR) / np.maximum(weight, 1e-9)).clip(1e-300)),
            np.exp(reading.octaves - noise),
            (1.3 - 3 * averaged(np.exp(reading.error - noise), _NEAR)).clip(0, 1),
            pooled(np.stack([power := reading.removed[0] ** 2, power * power])),
        )
        columns.append([values[..., kept] for values in maps])
        pair = np.array([tile.values[0], reading.removed[0]])
        stripes.append([band_std(*pair), band_std(*pair.mT)])
    joined = (np.concatenate(column, -1) for column in zip(*columns, strict=True))
    return Survey._make([*joined, float(np.median(stripes, 0).max())])


def _apart(planes: Array) -> blind.Reading:
    """Each plane as a grey picture: in colour, the network expects a camera's grain."""
    readings = [blind.read(plane[None]) for plane in planes]
    return blind.Reading(*(np.concatenate(parts, -3) for parts in zip(*readings, strict=True)))
