"""The examples' patches, sorted into clusters, and the search among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.rows import aligned, batches, gather
from gpdenoise.patches.simd import X32, at, high_bits, load, minimum, splat, store
from gpdenoise.steps.mixture import Mixture

LARGEST_SIZE = 16  # a row of a patch is one vector
SHORTLIST = len(X32)
_BLOCK_BITS = 8
LARGEST_CLUSTER = SHORTLIST << _BLOCK_BITS
OUT_OF_REACH = 1e30  # a squared distance


class Index(NamedTuple):
    """The members of each cluster in turn, in blocks of SHORTLIST."""

    first_blocks: Indices  # of each cluster, and then the number of blocks
    positions: Indices  # (block, lane)
    codes: Floats  # (block, axis, lane)
    handicaps: Floats  # (block, lane): OUT_OF_REACH where a lane is not to be used, or zero


@part("bank")
@dataclass(frozen=True, eq=False)
class Bank:
    """Grey examples, one below the other in a mosaic, scaled so that black is 0 and white is 1.

    A patch's code is its projection on `basis`, and the clusters model the first few axes of that.
    """

    mosaic: Array
    black: float  # in the examples' units
    white: float
    size: int  # of a patch
    free_level: float  # see `gaussian_costs`
    basis: Floats  # (pixel, axis)
    clusters: Mixture
    labels: Array  # for each pixel: 1 + the cluster of the patch with its corner there, or 0

    def __post_init__(self) -> None:
        size, counts = self.size, np.bincount(self.labels.ravel())[1:]
        if not (
            1 < size <= LARGEST_SIZE
            and 0 <= self.free_level < 1
            and self.basis.shape[0] == size**2
            and self.labels.shape == self.mosaic.shape
            and not (self.labels[1 - size :].any() or self.labels[:, 1 - size :].any())
            and len(counts) == len(self.clusters.weights)
            and 0 < counts.min() <= counts.max() <= LARGEST_CLUSTER
        ):
            raise ValueError("the examples' patches do not fit their clusters")

    @cached_property
    def pixels(self) -> Floats:
        return padded(self.mosaic)

    @cached_property
    def mean(self) -> float:
        return float(self.pixels.ravel()[self.index.positions].mean())

    @cached_property
    def index(self) -> Index:
        members = np.flatnonzero(self.labels)
        labels = self.labels.ravel()[members]
        counts = np.bincount(labels)[1:]
        first_blocks = np.append(0, np.cumsum(-(-counts // SHORTLIST))).astype(np.int32)
        slots = np.repeat(first_blocks[:-1] * SHORTLIST - (counts.cumsum() - counts), counts)
        slots += np.arange(len(members))
        positions = np.zeros((first_blocks[-1], SHORTLIST), np.int32)
        positions.ravel()[slots] = members[np.argsort(labels, kind="stable")]
        handicaps = np.full(positions.shape, OUT_OF_REACH, np.float32)
        handicaps.ravel()[slots] = 0
        codes, first = aligned((len(positions), self.basis.shape[1], SHORTLIST)), 0
        for batch in batches(positions):
            codes[first : first + len(batch)] = encode(self.pixels, batch, self.basis).mT
            first += len(batch)
        return Index(first_blocks, positions, codes, handicaps)

    def assign(self, codes: Floats, noise_var: float = 0.0) -> Indices:
        """Each patch's likeliest cluster under N(μ, Σ + σ²I)."""
        clusters = self.clusters.with_noise(noise_var) if noise_var else self.clusters
        return clusters.classify(codes[:, : clusters.means.shape[1]])


def padded(plane: Array) -> Floats:
    """With rows of zeros below, so that any row of any patch can be read as a whole vector."""
    return np.pad(plane.astype(np.float32), ((0, 1 + LARGEST_SIZE // plane.shape[1]), (0, 0)))


def encode(plane: Floats, positions: Indices, basis: Floats) -> Floats:
    """The codes of the patches at `positions`, with one more axis."""
    size, rows, codes = math.isqrt(len(basis)), None, []
    for run in batches(positions.ravel()):
        rows = gather(plane, run, size, rows)
        codes.append(rows[:, : size**2] @ basis)
    return np.concatenate(codes).reshape(*positions.shape, -1)


def shortlist(index: Index, codes: Floats, labels: Indices) -> tuple[Indices, Floats]:
    """For each code, the nearest member in each lane of its cluster, and the squared distance.

    Members are numbered as in the flattened `index.positions`.
    """
    keys = np.empty((len(codes), SHORTLIST), np.uint32)
    _nearest(index.first_blocks, index.codes, index.handicaps, codes, labels, keys)
    blocks = (keys & (2**_BLOCK_BITS - 1)).view(np.int32) + index.first_blocks[labels, None]
    return blocks * SHORTLIST + np.arange(SHORTLIST, dtype=np.int32), keys.view(np.float32)


@kernel
def _nearest(
    first_blocks: Indices,
    members: Floats,
    handicaps: Floats,
    codes: Floats,
    labels: Indices,
    keys: Array,
) -> None:
    # Two codes at a time, where they share a cluster, halve the reading of its members.
    count, axes = codes.shape
    i = 0
    while i < count:
        j = i + 1 if i + 1 < count and labels[i + 1] == labels[i] else i
        first = first_blocks[labels[i]]
        best_i = best_j = splat(0xFFFFFFFF, X32)
        for block in range(first, first_blocks[labels[i] + 1]):
            distance_i = distance_j = load(handicaps, block * SHORTLIST, X32)
            for axis in range(axes):
                member = load(members, (block * axes + axis) * SHORTLIST, X32)
                gap_i = member - at(codes, i * axes + axis)
                gap_j = member - at(codes, j * axes + axis)
                distance_i += gap_i * gap_i
                distance_j += gap_j * gap_j
            best_i = minimum(best_i, high_bits(distance_i, _BLOCK_BITS) | (block - first))
            best_j = minimum(best_j, high_bits(distance_j, _BLOCK_BITS) | (block - first))
        store(keys, i * SHORTLIST, best_i)
        store(keys, j * SHORTLIST, best_j)
        i = j + 1
