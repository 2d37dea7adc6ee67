"""The inductive GP: predict the anchor estimate's error from training patches like this one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.products import multiply
from gpdenoise.patches.rows import Blend, aligned, bell, corners
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.clusters import Clusters
from gpdenoise.steps.gp.features import Features, features

ROLES = 3  # each has weights of its own: luma, chroma, and any plane whose noise is correlated


def role(noisy: Observed, channel: int) -> int:
    return 2 if noisy.grain[channel].any() else min(channel, 1)


@part("view")
@dataclass(frozen=True)
class View:
    """Which estimates a stage looks at, and through what patches."""

    inputs: tuple[int, ...]  # indices into the earlier estimates; the first is the anchor
    size: int = 8
    stride: int = 3
    chroma_stride: int | None = None  # if it differs

    def __post_init__(self) -> None:
        if not (self.inputs and self.stride > 0 and 0 < self.size <= 16):
            raise ValueError(f"{self} is not a view that a stage can take")

    def stride_in(self, channel: int) -> int:
        return (self.chroma_stride or self.stride) if channel else self.stride

    def features(
        self, noisy: Observed, earlier: Sequence[Planes], channel: int
    ) -> Iterator[Features]:
        estimates = [earlier[index][channel] for index in self.inputs]
        return features(noisy.planes[channel], estimates, self.size, self.stride_in(channel))


class Prediction(NamedTuple):
    """What a stage makes of one plane. The last three have one entry for each patch."""

    mean: Floats
    centres: tuple[Array, Array]  # of the rows of patches, and of the columns
    variance: Floats  # predictive, averaged over the patch's pixels
    contrast: Floats
    residual: Floats


@part("inductive")
@dataclass(frozen=True, eq=False)
class Inductive:
    """One GP for each cluster, with the linear kernel."""

    view: View
    clusters: Clusters
    weights: Array  # (role, cluster, block, input, output)
    variance: Floats  # (role, cluster)

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        return np.stack([plane.mean for plane in self.predict(noisy, earlier)])

    def predict(self, noisy: Observed, earlier: Sequence[Planes]) -> Iterator[Prediction]:
        size = self.view.size
        for channel, anchor in enumerate(earlier[self.view.inputs[0]]):
            blend, patches = Blend(anchor.shape, bell(size, size / 3.5)), []
            plane_role = role(noisy, channel)
            for batch in self.view.features(noisy, earlier, channel):
                labels = self.clusters.labels(batch)
                variance = self.variance[plane_role][labels]
                blend.add(
                    self.corrections(batch, labels, plane_role), batch.positions, 1 / variance
                )
                patches.append((variance, batch.contrast, batch.residual))
            stride = self.view.stride_in(channel)
            ys, xs = (corners(side, size, stride) + (size - 1) / 2 for side in anchor.shape)
            yield Prediction(anchor + blend.mean(), (ys, xs), *np.concatenate(patches, axis=1))

    def corrections(self, batch: Features, labels: Indices, plane_role: int) -> Floats:
        """What to add to each of the anchor's patches."""
        return multiply(batch.blocks, self._weights[plane_role], labels)

    @cached_property
    def _weights(self) -> Floats:
        weights = aligned(self.weights.shape, zeroed=False)
        weights[:] = self.weights
        return weights
