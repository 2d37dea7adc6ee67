"""A bounded sample of an image's blocks, without those that say nothing of its noise."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpdenoise.arrays import Array, Floats

_PIXELS = {1: 500_000, 3: 250_000}  # sampled from each channel at most, by the number of channels
_OVERLAP = 4  # how often a small image's pixels are sampled
# Multiples of these fall evenly over planes, rows and columns, and on no grid such as JPEG's.
_STRIDES = np.array([[np.sqrt(2) - 1], [0.7548776662466927], [0.5698402909980532]])


class Blocks(NamedTuple):
    level: Array  # (sample, block): the mean
    coefficients: Floats  # (sample, frequency, block): the DCT over `unit`, with no mean
    unit: float
    at_bounds: Array  # (2, sample, block): the share of pixels at the least and the greatest value
    least: Array  # of each sample
    step: Array  # of each sample: the least gap between two values
    independence: float  # of the blocks: below one where they overlap
    drawn: bool  # most edges lie on perfectly flat ground, as in text and line art

    @property
    def is_grey_as_colour(self) -> bool:
        return len(self.level) == 3 and self.level.size > 0 and not np.ptp(self.level, axis=0).any()


@cache
def dct(size: int) -> Floats:
    basis = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


def gather(image: Array, shape: tuple[int, int]) -> Array:
    """Finite windows of (..., sample, y, x), spread evenly, as float64 (window, sample, y, x)."""
    *series, samples, height, width = image.shape
    places = np.array([np.prod(series), height - shape[0] + 1, width - shape[1] + 1], int)
    wanted = min(_PIXELS[samples], _OVERLAP * image.size // samples) // (shape[0] * shape[1])
    turns = (0.5 + _STRIDES * np.arange(min(wanted, places.prod()))) % 1
    plane, top, left = (turns * places[:, None]).astype(int)
    index = (*(np.unravel_index(plane, series) if series else ()), top, left)

    def windows(array: Array) -> Array:
        return np.moveaxis(sliding_window_view(array, shape, (-2, -1)), -5, -3)[index]

    found = windows(np.ma.getdata(image)).astype(np.float64, order="C")
    if np.ma.getmask(image) is not np.ma.nomask:
        found[windows(np.ma.getmaskarray(image))] = np.nan
    whole = np.isfinite(found).all((1, 2, 3))
    return found if whole.all() else found[whole]


def sample(image: Array, size: int) -> Blocks | None:
    """Square blocks of (..., sample, y, x), or None if it is too small or has too many holes."""
    if min(image.shape[-2:]) < size:
        return None
    windows = gather(image, (size, size))
    area = image.size // image.shape[-3]
    if len(windows) < np.clip(area // (16 * size**2), 1, 30):
        return None
    overlap = min(_PIXELS[image.shape[-3]] / area, _OVERLAP)
    least, most = windows.min((0, 2, 3)), windows.max((0, 2, 3))
    unit = float((most - least).max()) or 1.0
    corner = windows[:, :, :1, :1]
    # Blocks go last, so that all that follows works on long rows.
    pixels = np.ascontiguousarray(
        np.moveaxis(((windows - corner) / unit).astype(np.float32), 0, -1)
    )
    corner = corner[:, :, 0, 0].T
    across = pixels[:, :, 1:] - pixels[:, :, :-1]
    gaps = np.abs(across[:, size // 2])
    step = np.where(gaps > 0, gaps, 1).min((1, 2))

    coefficients = dct(size) @ (dct(size) @ pixels).reshape(len(pixels), size, -1)
    coefficients = coefficients.reshape(len(pixels), size**2, -1)
    level = corner + coefficients[:, 0].astype(np.float64) * unit / size
    coefficients[:, 0] = 0
    bounds = ((np.array([least, most])[..., None] - corner) / unit).astype(np.float32)
    at_bounds = (pixels == bounds[:, :, None, None]).sum((2, 3), np.int16) / size**2

    usable, drawn = _usable(pixels, across == 0, coefficients, step)
    usable &= np.any(step * unit < 0.75 * (most - least))  # two levels alone are a drawing
    return Blocks(
        level[:, usable],
        np.compress(usable, coefficients, axis=-1),
        unit,
        at_bounds[..., usable],
        least,
        step * unit,
        min(1.0, 1.3 / overlap),
        drawn,
    )


def level_bins(level: Array, members: Array, most: int) -> list[Array]:
    """These blocks in equal groups, from dark to bright."""
    ordered = members[np.argsort(level[members], kind="stable")]
    return np.array_split(ordered, np.clip(len(members) // 100, 1, most)) if len(members) else []


def _usable(pixels: Floats, ties: Array, coefficients: Floats, step: Array) -> tuple[Array, bool]:
    """Borders, padding, saturation and flat paint show as runs of equal values."""
    rows = ties.all((0, 2))
    columns = (pixels[:, 1:] == pixels[:, :-1]).all((0, 1))
    blank = rows.all(0) | columns.all(0)
    mostly_equal = ties.all(0).sum((0, 1), np.int16) > 0.6 * ties[0, ..., 0].size
    patchy = (rows.any(0) | columns.any(0) | mostly_equal) & ~blank
    if not patchy.any():
        return ~blank, False
    # So do sparse photons, but they are white, at least from line to line, which edges are not.
    size = pixels.shape[1]
    power = (coefficients[..., patchy] ** 2).sum(0).reshape(size, size, -1)
    halves = (power.sum(axis).reshape(2, size // 2, -1).sum(1) for axis in (0, 1))
    whiteness = max(np.median(fine / (coarse + 1e-30)) for coarse, fine in halves)
    if patchy.sum() > 0.15 * np.sum(~blank) and whiteness > 0.85:
        return ~blank, False
    # And so does noise too faint to survive rounding, in an image that has many levels.
    reach = np.where(step < 1 / 16, 3.5 * step, 1e-9)
    faint = (np.abs(pixels[..., patchy]).max((1, 2)) < reach[:, None]).all(0)
    patchy[patchy] = ~faint
    return ~blank & ~patchy, bool(patchy.sum() > 0.3 * np.sum(~blank))
