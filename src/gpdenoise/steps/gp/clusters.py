"""Sort patches by contrast, by what the anchor estimate removed, and by shape."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Floats, Indices
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.products import multiply
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, high_bits, load, smallest, splat
from gpdenoise.steps.gp.features import Features

SHAPES = 16  # at most: one to a vector lane
_LANE_NUMBERS = np.arange(SHAPES, dtype=np.uint32)


@part("clusters")
@dataclass(frozen=True, eq=False)
class Clusters:
    """A patch's shape is the subspace that holds most of it, so its sign does not matter."""

    contrast_edges: Floats
    residual_edges: Floats
    subspaces: Floats  # (shape, rank, pixel), orthonormal rows

    def __post_init__(self) -> None:
        if self.subspaces.ndim != 3 or not 0 < len(self.subspaces) <= SHAPES:
            raise ValueError(f"clusters need from 1 to {SHAPES} subspaces")

    @property
    def layout(self) -> tuple[int, int, int]:
        """A label is a flat index into an array of this shape."""
        return len(self.contrast_edges) + 1, len(self.residual_edges) + 1, len(self.subspaces)

    def labels(self, batch: Features) -> Indices:
        labels = np.empty(len(batch.positions), np.int32)
        if len(self.subspaces) > 1:
            projections = multiply(batch.blocks[:1], self._projection)
        else:
            projections = np.empty((len(labels), 0), np.float32)
        _label(
            projections,
            len(self.subspaces),
            batch.contrast,
            self.contrast_edges,
            batch.residual,
            self.residual_edges,
            labels,
        )
        return labels

    @cached_property
    def _projection(self) -> Floats:
        shapes, rank, pixels = self.subspaces.shape
        columns = aligned((pixels, rank, SHAPES))
        columns[..., :shapes] = self.subspaces.T
        return columns.reshape(1, 1, pixels, -1)


@kernel
def _label(
    projections: Floats,
    shapes: int,
    contrast: Floats,
    contrast_edges: Floats,
    residual: Floats,
    residual_edges: Floats,
    labels: Indices,
) -> None:
    length = projections.shape[1]
    for i in range(len(labels)):
        energy = splat(1e-20, X16)
        for k in range(i * length, (i + 1) * length, 16):
            energy += load(projections, k, X16) * load(projections, k, X16)
        shape = smallest(high_bits(splat(1.0, X16) / energy, 4) | load(_LANE_NUMBERS, 0, X16)) & 15
        family = 0
        for edge in contrast_edges:
            family += (contrast[i] > edge) * (len(residual_edges) + 1)
        for edge in residual_edges:
            family += residual[i] > edge
        labels[i] = family * shapes + shape
