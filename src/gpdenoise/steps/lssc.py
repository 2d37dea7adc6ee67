"""LSSC: Mairal, Bach, Ponce, Sapiro and Zisserman, doi:10.1109/ICCV.2009.5459452.

Sparse coding of single patches gives a pilot, on which similar patches are grouped. The patches
of a group are then coded with the same few atoms of a dictionary that is adapted to the image.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.matching import Search, match
from gpdenoise.patches.rows import Blend, aligned, batches, bell, gather, grid, row_length
from gpdenoise.patches.simd import (
    X16,
    X64,
    at,
    exceeds,
    high_bits,
    lanes,
    load,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from gpdenoise.steps import Observed

SIZE = 9
PIXELS = SIZE * SIZE
_ROW, _PATCH = row_length(SIZE), lanes(96)  # a patch's pixels, in whole vectors
_MAX_TURNS = 64  # a group that needs more has next to no noise to lose
_MAX_GROUP = 64
_INDEPENDENT = 1e-3  # the least share of an atom that must lie outside the span of those chosen
_NUMBER_BITS = 10  # of a sort key, which hold an atom's number
_CODED_AT_ONCE = 1024  # patches
_PILOT_STRIDE = 2
_ADAPTATION_STRIDE = 4  # the dictionary learns from one group in this many
_SEARCH = Search(count=16, window=48, stride=3, size=SIZE)
_WINDOW = bell(SIZE, 3.0)


class Groups(NamedTuple):
    """Rows of patch corners, of which only the first `counts` in each row are members."""

    positions: Indices
    counts: Indices

    @classmethod
    def of_one(cls, positions: Indices) -> Groups:
        return cls(positions[:, None], np.ones(len(positions), np.int32))

    def every(self, stride: int) -> Groups:
        return Groups(self.positions[::stride], self.counts[::stride])

    def runs(self) -> Iterator[tuple[Indices, Indices]]:
        """The members, end to end, and the counts of a few groups at a time."""
        length = int(_CODED_AT_ONCE / self.counts.mean())
        ranks = np.arange(self.positions.shape[1])
        for first in range(0, len(self.counts), length):
            counts = self.counts[first : first + length]
            yield self.positions[first : first + length][ranks < counts[:, None]], counts


class Coding(NamedTuple):
    """Groups of patches, each explained by a few atoms."""

    residuals: Floats  # (patch, pixel)
    codes: Floats  # (patch, turn): a coefficient for each of the group's atoms
    support: Indices  # (group, turn): the atoms, in the order chosen
    sizes: Indices  # (group,): how many atoms


class _Workspace(NamedTuple):
    """A dictionary, and the state of one group's pursuit."""

    atoms: Floats  # (atom, pixel)
    gram: Floats  # (atom, atom)
    numbers: Array  # (atom,)
    directions: Floats  # (turn, pixel): the chosen atoms, made orthonormal
    overlaps: Floats  # (turn, atom): each direction's inner product with each atom
    remaining: Floats  # (atom,): squared length outside the directions


class Pursuit:
    """Simultaneous orthogonal matching pursuit over unit atoms, for noise of unit variance."""

    def __init__(self, atoms: Floats, confidence: float, shrinkage: float = 0.0) -> None:
        count, padded = len(atoms), aligned((len(atoms), _ROW))
        if count not in range(64, 2**_NUMBER_BITS + 1, 64):
            raise ValueError(f"there are {count} atoms; give a multiple of 64, up to 1024")
        padded[:, :PIXELS] = atoms
        self._columns, self._shrinkage = np.ascontiguousarray(atoms.T), np.float32(shrinkage)
        self._workspace = _Workspace(
            padded,
            np.matmul(atoms, self._columns, out=aligned((count, count))),
            np.arange(count, dtype=np.uint32),
            aligned((_MAX_TURNS, _ROW)),
            aligned((_MAX_TURNS, count)),
            aligned((count,)),
        )
        # A group's residual may be as large as its noise is with probability `confidence`.
        freedom = np.arange(1, _MAX_GROUP + 1) * (PIXELS - 1)
        self._tolerances = chdtri(freedom, 1 - confidence).astype(np.float32)

    def __call__(self, rows: Floats, counts: Indices) -> Coding:
        """Code groups of `counts` consecutive centred patches, which become the residuals."""
        correlations = aligned((len(rows), self._columns.shape[1]), zeroed=False)
        np.matmul(rows[:, :PIXELS], self._columns, out=correlations)
        coding = Coding(
            rows,
            np.zeros((len(rows), _MAX_TURNS), np.float32),
            np.zeros((len(counts), _MAX_TURNS), np.int32),
            np.empty(len(counts), np.int32),
        )
        _pursue(self._workspace, correlations, counts, self._tolerances, self._shrinkage, coding)
        return coding


@part("lssc")
@dataclass(frozen=True)
class Lssc:
    """Colour is grouped on luma, and coded plane by plane with luma's dictionary."""

    atoms: Array  # (atom, pixel)
    search: Search = _SEARCH
    radius: float = 1.0  # of a group: mean squared difference from its reference, in the pilot
    min_members: int = 8  # of a group, however far they are
    confidence: float = 0.88  # the paper's τ: the higher, the fewer atoms
    pilot_confidence: float = 0.55
    inertia: float = 500.0  # how firmly adaptation holds on to the given atoms
    shrinkage: float = 1.0  # of a group's codes towards their mean; the paper has none

    def __post_init__(self) -> None:
        if self.search.size != SIZE or not 0 < self.min_members <= self.search.count:
            raise ValueError(f"{self.search} must find {self.min_members} patches of size {SIZE}")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes] = ()) -> Planes:
        level = noisy.planes.mean(axis=(1, 2), keepdims=True)
        planes, atoms = noisy.planes - level, unit_atoms(self.atoms)
        singles = Groups.of_one(grid(planes.shape[1:], SIZE, _PILOT_STRIDE))
        groups = self._group(_restore(planes[0], singles, Pursuit(atoms, self.pilot_confidence)))
        atoms = self._adapt(atoms, planes[0], groups.every(_ADAPTATION_STRIDE))
        pursuit = Pursuit(atoms, self.confidence, self.shrinkage)
        return np.stack([_restore(plane, groups, pursuit) for plane in planes]) + level

    def _group(self, pilot: Floats) -> Groups:
        positions, counts = match(pilot, self.search), []
        for batch in batches(positions):
            rows = gather(pilot, batch, SIZE)
            rows -= rows[:, :1].copy()
            counts.append((np.vecdot(rows, rows) <= self.radius * PIXELS).sum(axis=1))
        within = np.concatenate(counts, dtype=np.int32)
        return Groups(positions, np.maximum(within, self.min_members))

    def _adapt(self, atoms: Floats, plane: Floats, groups: Groups) -> Floats:
        """Move the atoms towards those that best explain the groups, given their present codes."""
        pursuit = Pursuit(atoms, self.confidence)
        A, B = self.inertia * np.eye(len(atoms), dtype=np.float32), self.inertia * atoms
        for positions, counts in groups.runs():
            rows = _centred(gather(plane, positions, SIZE))
            coding = pursuit(rows.copy(), counts)
            patch, turn = np.nonzero(coding.codes)
            atom = coding.support[np.repeat(np.arange(len(counts)), counts)[patch], turn]
            codes = csr_array((coding.codes[patch, turn], (atom, patch)), (len(atoms), len(rows)))
            A += (codes @ codes.T).toarray()
            B += (codes @ rows)[:, :PIXELS]
        return update_atoms(atoms, A, B)


def unit_atoms(atoms: Array) -> Floats:
    """The atoms in single precision, with zero mean and unit length."""
    centred = atoms.astype(np.float32) - atoms.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def update_atoms(atoms: Floats, A: Floats, B: Floats) -> Floats:
    """A sweep of block-coordinate descent on ‖X − codes · atoms‖², keeping unit lengths.

    A is codesᵀ codes and B is codesᵀ X: algorithm 2 of Mairal, Bach, Ponce and Sapiro's online
    dictionary learning.
    """
    padded = aligned((2, len(atoms), _ROW))
    padded[:, :, :PIXELS] = atoms, B
    _sweep(padded[0], np.ascontiguousarray(A, np.float32), padded[1])
    return unit_atoms(padded[0, :, :PIXELS])


def _centred(rows: Floats) -> Floats:
    centred = aligned(rows.shape)
    pixels = rows[:, :PIXELS]
    np.subtract(pixels, pixels.mean(axis=1, keepdims=True), out=centred[:, :PIXELS])
    return centred


def _restore(plane: Floats, groups: Groups, pursuit: Pursuit) -> Floats:
    """The average of the coded patches, trusting most those with the fewest atoms."""
    blend = Blend(plane.shape, _WINDOW)
    for positions, counts in groups.runs():
        rows = gather(plane, positions, SIZE)
        coding = pursuit(_centred(rows), counts)
        rows -= coding.residuals
        blend.add(rows, positions, np.repeat((1 + coding.sizes.astype(np.float32)) ** -0.5, counts))
    return blend.mean()


@kernel
def _sweep(atoms: Floats, A: Floats, B: Floats) -> None:
    for j in range(len(atoms)):
        pull = load(B, j * _ROW, _PATCH)
        for k in range(len(atoms)):
            if k != j:
                pull -= load(atoms, k * _ROW, _PATCH) * A[j, k]
        if A[j, j] > 0:
            atom = pull / A[j, j]
            store(atoms, j * _ROW, atom / np.sqrt(total(atom * atom)))


@step
def _energy(rows: Floats, first: int, last: int) -> float:
    summed = splat(0.0, _PATCH)
    for i in range(first, last):
        summed += load(rows, i * _ROW, _PATCH) * load(rows, i * _ROW, _PATCH)
    return total(summed)


@step
def _best_atom(work: _Workspace, correlations: Floats, first: int, last: int) -> int:
    """The atom whose addition leaves the least residual."""
    count, best = len(work.atoms), splat(0xFFFFFFFF, X16)
    for j in range(0, count, 16):
        energy = splat(0.0, X16)
        for i in range(first, last):
            correlation = load(correlations, i * count + j, X16)
            energy += correlation * correlation
        remaining = load(work.remaining, j, X16)
        usable = exceeds(remaining, _INDEPENDENT)
        gain = energy * usable / (remaining * usable + 1e-20)
        key = high_bits(gain, _NUMBER_BITS) | load(work.numbers, j, X16)
        best = minimum(best, splat(0xFFFFFFFF, X16) - key)
    return (0xFFFFFFFF - smallest(best)) % 2**_NUMBER_BITS


@step
def _add_direction(work: _Workspace, atom: int, turn: int) -> None:
    """Gram-Schmidt: what is new in `atom` becomes a direction."""
    count, scale = len(work.atoms), np.float32(1) / np.sqrt(at(work.remaining, atom))
    direction = load(work.atoms, atom * _ROW, _PATCH)
    for t in range(turn):
        direction -= load(work.directions, t * _ROW, _PATCH) * at(work.overlaps, t * count + atom)
    store(work.directions, turn * _ROW, direction * scale)
    for j in range(0, count, 64):
        overlap = load(work.gram, atom * count + j, X64)
        for t in range(turn):
            overlap -= load(work.overlaps, t * count + j, X64) * at(work.overlaps, t * count + atom)
        overlap = overlap * scale
        store(work.overlaps, turn * count + j, overlap)
        store(work.remaining, j, load(work.remaining, j, X64) - overlap * overlap)


@step
def _project(work: _Workspace, correlations: Floats, coding: Coding, i: int, turn: int) -> None:
    """Take the newest direction out of one patch's residual and correlations."""
    count, direction = len(work.atoms), load(work.directions, turn * _ROW, _PATCH)
    residual = load(coding.residuals, i * _ROW, _PATCH)
    coding.codes[i, turn] = coordinate = total(residual * direction)
    store(coding.residuals, i * _ROW, residual - direction * coordinate)
    for j in range(0, count, 64):
        change = load(work.overlaps, turn * count + j, X64) * coordinate
        store(correlations, i * count + j, load(correlations, i * count + j, X64) - change)


@step
def _shrink(
    work: _Workspace, coding: Coding, first: int, last: int, turn: int, shrinkage: float
) -> None:
    """Draw the group's coordinates along one direction to their mean, as James and Stein do."""
    mean = scatter = np.float32(0)
    for i in range(first, last):
        mean += coding.codes[i, turn] / np.float32(last - first)
    for i in range(first, last):
        scatter += (coding.codes[i, turn] - mean) ** 2
    share = min(1.0, shrinkage * (last - first - 1) / (scatter + 1e-20))
    direction = load(work.directions, turn * _ROW, _PATCH) * share
    for i in range(first, last):
        noise = coding.codes[i, turn] - mean
        coding.codes[i, turn] -= share * noise
        residual = load(coding.residuals, i * _ROW, _PATCH)
        store(coding.residuals, i * _ROW, residual + direction * noise)


@step
def _to_atoms(work: _Workspace, coding: Coding, group: int, i: int) -> None:
    """Back-substitute, from coordinates along the directions to coefficients of the atoms."""
    for turn in range(coding.sizes[group] - 1, -1, -1):
        code = coding.codes[i, turn]
        for later in range(turn + 1, coding.sizes[group]):
            code -= work.overlaps[turn, coding.support[group, later]] * coding.codes[i, later]
        coding.codes[i, turn] = code / work.overlaps[turn, coding.support[group, turn]]


@kernel
def _pursue(
    work: _Workspace,
    correlations: Floats,
    counts: Indices,
    tolerances: Floats,
    shrinkage: float,
    coding: Coding,
) -> None:
    last = 0
    for group in range(len(counts)):
        first, last, size = last, last + counts[group], 0
        for j in range(0, len(work.atoms), 16):
            store(work.remaining, j, splat(1.0, X16))
        while _energy(coding.residuals, first, last) > tolerances[last - first - 1]:
            atom = _best_atom(work, correlations, first, last)
            if size == _MAX_TURNS or not work.remaining[atom] > _INDEPENDENT:
                # The residual is still mostly signal, so none of it is given up.
                for i in range(first, last):
                    store(coding.residuals, i * _ROW, splat(0.0, _PATCH))
                break
            coding.support[group, size] = atom
            _add_direction(work, atom, size)
            for i in range(first, last):
                _project(work, correlations, coding, i, size)
            size += 1
        coding.sizes[group] = size
        for turn in range(size):
            _shrink(work, coding, first, last, turn, shrinkage)
        for i in range(first, last):
            _to_atoms(work, coding, group, i)
