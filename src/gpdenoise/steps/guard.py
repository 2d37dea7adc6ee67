"""The last stage of a fitted model: fall back on a generic estimate where the class does not fit.

Two small perceptrons read how well each of the two estimates explains the noisy pixels nearby. One
gives the share of the class's estimate to keep, and the other the variance that is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter
from scipy.special import expit

from gpdenoise.arrays import Array, Floats, Planes
from gpdenoise.parts import part
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.inductive import Inductive, Prediction, role
from gpdenoise.steps.lines import Strokes, heading_of, line_sums

CELL = 4  # pixels
_REACHES = (1, 3, 5, 11, 31)  # cells
_LINES, _HEADINGS = (16, 32), 16  # lengths in pixels, and how many directions


@part("perceptron")
@dataclass(frozen=True, eq=False)
class Perceptron:
    """One hidden layer, and one output. The last clue is a constant."""

    hidden: Floats
    output: Floats

    def __call__(self, clues: Floats) -> Floats:
        return np.tanh(clues @ self.hidden) @ self.output


@part("guarded")
@dataclass(frozen=True, eq=False, kw_only=True)
class Guarded(Inductive):
    generic: int  # which earlier estimate to fall back on
    roles: tuple[int, ...]  # that the examples had: any other plane falls back altogether
    trust: Perceptron  # the logit of the share
    log_variance: Perceptron
    keeps_strokes: bool  # fall back along any stroke that the class erased, and restore it

    def predict(self, noisy: Observed, earlier: Sequence[Planes]) -> Iterator[Prediction]:
        for channel, prediction in enumerate(super().predict(noisy, earlier)):
            generic, plane_role = earlier[self.generic][channel], role(noisy, channel)
            plane = noisy.planes[channel]
            seen = clues(plane, generic, prediction, plane_role)
            shares = expit(self.trust(seen)) * (plane_role in self.roles)
            share = shares.repeat(CELL, 0).repeat(CELL, 1)[: len(generic), : generic.shape[1]]
            change = uniform_filter(share, CELL + 1) * (prediction.mean - generic)
            mean, variance = generic + change, np.exp(self.log_variance(seen))
            if self.keeps_strokes and plane_role in self.roles:
                strokes = Strokes(plane - prediction.mean)
                restored = -change * maximum_filter(strokes.chance, 3)
                restored += strokes.part_of(plane - mean - restored)
                mean, variance = mean + restored, variance + cell_means(restored**2)
            patch_cells = np.ix_(*(centres.astype(int) // CELL for centres in prediction.centres))
            yield prediction._replace(mean=mean, variance=variance[patch_cells].ravel())


def cell_means(plane: Floats) -> Floats:
    if plane.shape[0] % CELL or plane.shape[1] % CELL:
        plane = np.pad(plane, [(0, -side % CELL) for side in plane.shape], mode="edge")
    rows = plane.reshape(-1, CELL, plane.shape[1]).sum(axis=1)
    return rows.reshape(len(rows), -1, CELL) @ np.full(CELL, CELL**-2, np.float32)


def clues(noisy: Floats, generic: Floats, prediction: Prediction, plane_role: int) -> Floats:
    """What is known about each cell, as (row, column, clue). Each is of the order of one."""
    change, left = prediction.mean - generic, noisy - prediction.mean
    # `support` is the log-likelihood ratio of the class's estimate to the generic one.
    support, size, shift = map(cell_means, (change * (left + change / 2), change**2, change))
    left_level, left_energy = cell_means(left), cell_means(left**2)
    found = []
    for reach in _REACHES:
        side = CELL * reach
        near_size = np.abs(uniform_filter(size, reach)) + np.float32(1e-3)
        near_support = uniform_filter(support, reach)
        found += [
            np.log(near_size) / 2 + 1,
            np.arcsinh(near_support * side / np.sqrt(near_size)) / 2,
            np.arcsinh(near_support / near_size),
            np.arcsinh((uniform_filter(left_energy, reach) - 1) * side) / 2,
        ]
    # A faint spot shows as a level that the class's estimate leaves in the noisy pixels.
    for reach in _REACHES[:3]:
        level, removed = uniform_filter(left_level, reach), -uniform_filter(shift, reach)
        found += [np.arcsinh(np.abs(x) * CELL * reach) for x in (level, removed)]
    found += _line_clues(left)
    cells = (np.arange(count) * CELL + CELL / 2 for count in size.shape)
    pairs = zip(prediction.centres, cells, strict=True)
    nearest = np.ix_(*(_nearest(centres, wanted) for centres, wanted in pairs))
    for values in (prediction.variance, prediction.contrast + np.float32(0.01)):
        found.append(np.log(values.reshape(len(prediction.centres[0]), -1)[nearest]) / 2)
    found += [np.full_like(size, flag) for flag in (plane_role == 1, plane_role == 2, 1)]
    return np.stack(found, axis=-1).clip(-6, 6)


def _line_clues(left: Floats) -> list[Floats]:
    """For each cell and length, the plainest straight line through it, in standard deviations."""
    rim, (height, width) = _LINES[-1], (-(-side // CELL) * CELL for side in left.shape)
    padding = [(rim, rim + height - left.shape[0]), (rim, rim + width - left.shape[1])]
    smooth = np.pad(uniform_filter(left.clip(-4, 4), 2), padding)
    plainest = np.zeros((len(_LINES), *smooth.shape), np.float32)
    for index in range(_HEADINGS):
        for length, sums in line_sums(smooth, heading_of(index, _HEADINGS), _LINES[-1]):
            if length in _LINES:
                best = plainest[_LINES.index(length)]
                np.maximum(best, np.abs(sums) * np.float32(2 / (length / 2) ** 0.5), out=best)
    inner = plainest[:, rim:-rim, rim:-rim]
    rows = inner.reshape(len(_LINES), -1, CELL, width).max(2)
    return list(np.maximum.reduce([rows[..., x::CELL] for x in range(CELL)]) - 3)


def _nearest(centres: Array, wanted: Array) -> Array:
    return np.interp(wanted, centres, np.arange(len(centres))).round().astype(int)
