"""Gather the examples' patches into the bank that SNIS draws from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.fitting.mixture import fit_mixture
from gpdenoise.fitting.pieces import Piece, value_range
from gpdenoise.patches.rows import gather
from gpdenoise.steps import Step
from gpdenoise.steps.mixture import Mixture
from gpdenoise.steps.snis.bank import LARGEST_CLUSTER, OUT_OF_REACH, Bank, Index, encode
from gpdenoise.steps.snis.sampling import Snis


@dataclass(frozen=True)
class OwnedBank:
    """A bank, and the piece that each of its members came from."""

    bank: Bank
    owners: Array  # shaped like the index's positions

    def barring(self, barred: Array, step: Step) -> Step:
        """The step, kept from these pieces if it draws on this bank."""
        if isinstance(step, Snis) and step.bank is self.bank:
            return partial(step.estimate, index=self.without(barred))
        return step

    def without(self, barred: Array) -> Index:
        """The index, with the pieces that are flagged in `barred` out of reach."""
        index, handicaps = self.bank.index, barred * np.float32(OUT_OF_REACH)
        return index._replace(handicaps=np.maximum(index.handicaps, handicaps.take(self.owners)))


@dataclass(frozen=True)
class BankPlan:
    size: int = 9
    members: int = 2_000_000
    cluster_members: int = 4000  # on average
    axes: int = 16
    cluster_axes: int = 12
    ridge: float = 0.004
    free_level: float = 0.5
    mirrors: bool = True

    def fit(self, pieces: Sequence[Piece], rng: Generator) -> OwnedBank:
        black, white = value_range(pieces)
        planes = [(piece.grey - black) / (white - black) for piece in pieces]
        owners = list(range(len(pieces)))
        # Most classes look much the same in a mirror, and where they do not it only costs time.
        if self.mirrors and 2 * sum(plane.size for plane in planes) <= self.members:
            planes, owners = planes + [plane[:, ::-1] for plane in planes], owners * 2
        mosaic, positions = self.mosaic(planes)
        pixels = mosaic.astype(np.float32)
        basis = self._basis(pixels, rng.choice(positions, min(len(positions), 20_000)))
        positions = self._thinned(pixels, positions, rng)
        leading = np.ascontiguousarray(basis[:, : self.cluster_axes])
        clusters, labels = self._clusters(encode(pixels, positions, leading), rng)
        label_map = np.zeros(mosaic.shape, np.uint16)
        label_map.ravel()[positions] = labels
        bank = Bank(mosaic, black, white, self.size, self.free_level, basis, clusters, label_map)
        row_owners = np.repeat(owners, [len(plane) for plane in planes])
        return OwnedBank(bank, row_owners[bank.index.positions // mosaic.shape[1]])

    def mosaic(self, planes: Sequence[Array]) -> tuple[Array, Indices]:
        """The planes one below the other, and the corners of the patches that lie within one."""
        shape = sum(map(len, planes)), max(plane.shape[1] for plane in planes)
        mosaic, is_corner, top = np.zeros(shape, np.float16), np.zeros(shape, bool), 0
        for plane in planes:
            height, width = plane.shape
            mosaic[top : top + height, :width] = plane.clip(-1000, 1000)
            is_corner[top : top + height - self.size + 1, : width - self.size + 1] = True
            top += height
        return mosaic, np.flatnonzero(is_corner).astype(np.int32)

    def _basis(self, pixels: Floats, sample: Indices) -> Floats:
        """The level, as far as the likelihood heeds it, and then the rest's principal axes."""
        level = np.full(self.size**2, 1 / self.size)
        rows = gather(pixels, sample, self.size)[:, : self.size**2].astype(np.float64)
        rows -= rows.mean(axis=1, keepdims=True)
        axes = np.linalg.eigh(rows.T @ rows - np.outer(level, level))[1][:, : -self.axes : -1]
        return np.column_stack([level * (1 - self.free_level) ** 0.5, axes]).astype(np.float32)

    def _thinned(self, pixels: Floats, positions: Indices, rng: Generator) -> Indices:
        """At most `members` of the patches. Of n identical ones, about log₂ n are kept."""
        probes = rng.standard_normal((self.size**2, 2), np.float32)
        keys = encode(pixels, positions, probes).view(np.int64)[:, 0]
        order, counted = np.argsort(keys), np.arange(len(keys))
        is_first = np.append(True, np.diff(keys[order]) != 0)
        rank = counted - np.maximum.accumulate(counted * is_first)
        kept = order[rank & (rank + 1) == 0]
        return np.sort(positions[rng.permutation(kept)[: self.members]])

    def _clusters(self, codes: Floats, rng: Generator) -> tuple[Mixture, Array]:
        """Classification EM, and each patch's label. An overfull cluster keeps a random part."""
        count = -(-len(codes) // self.cluster_members)
        found = fit_mixture(
            codes, count, rng, ridge=self.ridge, iterations=6, hard=True, batch=120 * count
        )
        # The slides assign a patch by its likelihood alone, which also keeps the sizes even.
        found = Mixture(np.full(count, 1 / count), found.means, found.covariances)
        labels: Array = found.classify(codes)
        sizes = np.bincount(labels, minlength=count)
        used = sizes > 0
        labels = used.cumsum()[labels]
        for label in used.cumsum()[sizes > LARGEST_CLUSTER]:
            labels[rng.permutation(np.flatnonzero(labels == label))[LARGEST_CLUSTER:]] = 0
        arrays = (
            a[used].astype(np.float32) for a in (found.weights, found.means, found.covariances)
        )
        return Mixture(*arrays), labels
