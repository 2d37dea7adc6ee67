"""Self-normalised importance sampling over examples of the image's own class.

Niknejad, Bioucas-Dias and Figueiredo, "Class-specific image denoising using importance sampling".
A patch's estimate is Σ wⱼ xⱼ / Σ wⱼ with wⱼ = p(y | xⱼ), over the clean patches xⱼ of one cluster.
Only luma is estimated: chroma comes from the step before.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.rows import Blend, batches, bell, gather, grid
from gpdenoise.steps import Observed
from gpdenoise.steps.snis.bank import Bank, Index, encode, shortlist
from gpdenoise.steps.snis.likelihood import Likelihood, likelihood_of
from gpdenoise.steps.snis.weights import importance_weights, weighted_patches

_PAIRS_AT_ONCE = 2**16  # of a noisy patch and a candidate


def sought(tile: Likelihood) -> Floats:
    """What to look for: the guide, with some of the noisy tile to bring back what it has lost."""
    return tile.guide + np.float32(0.25) * (tile.observed - tile.guide)


class Proposal(NamedTuple):
    """Noisy patches, the examples that each is to be weighed against, and their handicaps."""

    corners: Indices
    candidates: Indices
    handicaps: Floats


@part("snis")
@dataclass(frozen=True, eq=False)
class Snis:
    """The slides' method: every member of the noisy patch's own cluster is weighed."""

    bank: Bank
    guide: int = -1  # which earlier estimate shows the tile's brightness
    stride: int = 3

    def __post_init__(self) -> None:
        if not 0 < self.stride <= self.bank.size:
            raise ValueError(f"a stride of {self.stride} leaves gaps between patches")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        return self.estimate(noisy, earlier, self.bank.index)

    def estimate(self, noisy: Observed, earlier: Sequence[Planes], index: Index) -> Planes:
        """From the examples that `index` leaves within reach."""
        size = self.bank.size
        tile = likelihood_of(noisy, earlier[self.guide], self.bank, index)
        blend = Blend(tile.guide.shape, bell(size, size / 3))
        for corners, candidates, handicaps in self._proposals(tile, index):
            weights = importance_weights(tile.costs(corners, candidates) + handicaps)
            patches, variances = weighted_patches(self.bank.pixels, candidates, weights, size)
            observed = gather(tile.observed, corners, size)[:, : size**2]
            patches += tile.free_level * (observed - patches).mean(axis=1, keepdims=True)
            if (unmatched := handicaps.all(axis=1)).any():
                patches[unmatched] = gather(tile.guide, corners[unmatched], size)[:, : size**2]
            # Where patches overlap, those whose examples agree and explain the pixels prevail.
            misfit = np.square(observed - patches).mean(axis=1) / tile.noise_var
            doubt = (0.05 + variances / tile.noise_var).clip(max=1e4) * (
                1 + misfit.clip(max=1e3)
            ) ** 8
            blend.add(patches, corners, 1 / doubt)
        return tile.planes_of(blend.mean())

    def _proposals(self, tile: Likelihood, index: Index) -> Iterator[Proposal]:
        corners, _, labels = self._sorted(tile.observed, tile.noise_var)
        for label, first, count in zip(*np.unique(labels, True, False, True), strict=True):
            blocks = slice(*index.first_blocks[label : label + 2])
            members, handicaps = index.positions[blocks].ravel(), index.handicaps[blocks].ravel()
            for batch in batches(corners[first : first + count], _PAIRS_AT_ONCE // len(members)):
                shape = len(batch), len(members)
                candidates = np.broadcast_to(members, shape).copy()
                yield Proposal(batch, candidates, np.broadcast_to(handicaps, shape))

    def _sorted(self, plane: Floats, noise_var: float) -> tuple[Indices, Floats, Array]:
        """The plane's patches, their codes and their clusters, cluster by cluster."""
        corners = grid(plane.shape, self.bank.size, self.stride)
        codes = encode(plane, corners, self.bank.basis)
        labels = self.bank.assign(codes, noise_var)
        order = np.argsort(labels.astype(np.uint16), kind="stable")
        return corners[order], codes[order], labels[order]


@part("guided_snis")
@dataclass(frozen=True, eq=False)
class GuidedSnis(Snis):
    """An earlier estimate picks the cluster and a shortlist in it: a far better proposal."""

    stride: int = 2

    def _proposals(self, tile: Likelihood, index: Index) -> Iterator[Proposal]:
        corners, codes, labels = self._sorted(sought(tile), 0.0)
        members, _ = shortlist(index, codes, labels)
        run = _PAIRS_AT_ONCE // members.shape[1]
        for first in range(0, len(corners), run):
            chosen = members[first : first + run]
            candidates, handicaps = index.positions.take(chosen), index.handicaps.take(chosen)
            yield Proposal(corners[first : first + run], candidates, handicaps)
