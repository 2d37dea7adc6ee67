"""Maps with one value for each small square of pixels, along an array's last two axes."""

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array

CELL = 4  # pixels along each side


def pooled(values: Array) -> Array:
    """Each cell's mean. Cells that hang over the edge are completed by mirroring."""
    *outer, height, width = values.shape
    if height % CELL or width % CELL:
        padding = [(0, 0)] * len(outer) + [(0, -height % CELL), (0, -width % CELL)]
        return pooled(np.pad(values, padding, "symmetric"))
    rows = values.reshape(*outer, -1, CELL, width).sum(-2)
    return np.add.reduce([rows[..., i::CELL] for i in range(CELL)]) / CELL**2


def averaged(cells: Array, side: int) -> Array:
    return uniform_filter(cells, side, axes=(-2, -1))


def enlarged(cells: Array, shape: tuple[int, ...]) -> Array:
    """Interpolated linearly, to pixels of this shape."""
    return _taller(np.ascontiguousarray(_taller(cells.mT, shape[-1]).mT), shape[-2])


def _taller(cells: Array, height: int) -> Array:
    edged = np.concatenate([cells[..., :1, :], cells, cells[..., -1:, :]], -2)[..., None, :]
    along = (np.arange(CELL, dtype=cells.dtype)[:, None] + 0.5) / CELL
    rows = np.diff(edged, axis=-3) * along
    rows += edged[..., :-1, :, :]
    rows = rows.reshape(*cells.shape[:-2], -1, cells.shape[-1])
    return rows[..., CELL // 2 : CELL // 2 + height, :]
