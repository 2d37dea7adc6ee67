"""The GP paper's two stages, in which each cluster has its own combination of kernels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.rows import aligned, empty_rows, gather
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.features import Features, features
from gpdenoise.steps.gp.inductive import Inductive
from gpdenoise.steps.gp.kernels import KERNELS, Embedded, Kernel, embed, kernel_inputs
from gpdenoise.steps.gp.transductive import MAX_GROUP, Transductive


def runs_of(labels: Indices) -> Iterator[tuple[int, Array]]:
    """Each label that occurs, and where."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=True)


@part("kernel_inductive")
@dataclass(frozen=True, eq=False)
class KernelInductive(Inductive):
    """Equation 5, over each cluster's inducing points. All roles share one GP.

    `weights` is (cluster, inducing point, output).
    """

    inducing: Array  # (cluster, inducing point, patch, pixel)
    kernel_weights: Floats  # (kernel, cluster)
    widths: Floats  # (cluster,)

    def __post_init__(self) -> None:
        count, pixels = int(np.prod(self.clusters.layout)), self.view.size**2
        points = self.inducing.shape[1]
        found = [x.shape for x in (self.inducing, self.weights, self.kernel_weights, self.widths)]
        if found != [
            (count, points, len(self.view.inputs) + 1, pixels),
            (count, points, pixels),
            (len(KERNELS), count),
            (count,),
        ]:
            raise ValueError(f"arrays of shapes {found} do not fit {count} clusters of {self.view}")

    def kernel(self, labels: Array | int) -> Kernel:
        return Kernel(self.kernel_weights[:, labels], self.widths[labels])

    def corrections(self, batch: Features, labels: Indices, plane_role: int) -> Floats:
        size = self.view.size
        inputs, rows = kernel_inputs(batch, size), empty_rows(labels.shape, size)
        for label, members in runs_of(labels):
            K = self.kernel(label)(embed(inputs[members]), self._embedded[label])
            rows[members, : size**2] = K @ self._weights[label]
        return rows

    @cached_property
    def _embedded(self) -> list[Embedded]:
        return [embed(points.astype(np.float32)) for points in self.inducing]


@part("kernel_transductive")
@dataclass(frozen=True)
class KernelTransductive(Transductive):
    """K is the combination that `inductive` learned for the cluster of the group's reference."""

    inductive: KernelInductive = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.search.size != self.inductive.view.size:
            raise ValueError(f"{self.search} and {self.inductive.view} must share a patch size")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        # The matcher needs sides that its stride divides, which the tiling does not promise.
        _, height, width = noisy.planes.shape
        padding = [(0, 0), *((0, -side % self.search.stride) for side in (height, width))]
        planes, current = (np.pad(x, padding, "symmetric") for x in (noisy.planes, earlier[-1]))
        return super().__call__(noisy._replace(planes=planes), [current])[:, :height, :width].copy()

    def covariance(
        self, noisy: Observed, earlier: Sequence[Planes], channel: int, groups: Indices
    ) -> Floats:
        K, signal_var = self._similarity(noisy, earlier, channel, groups)
        K -= K.mean(axis=1, keepdims=True)
        K -= K.mean(axis=2, keepdims=True)
        spread = np.einsum("gii->g", K) / self.search.count
        rows = aligned((*groups.shape, MAX_GROUP))
        # The floor stops rounding errors from being scaled up where the patches all look alike.
        scale = self.gain * signal_var / np.maximum(spread, 1e-4)
        rows[..., : self.search.count] = K * scale[:, None, None]
        return rows

    def _similarity(
        self, noisy: Observed, earlier: Sequence[Planes], channel: int, groups: Indices
    ) -> tuple[Floats, Floats]:
        """Each group's kernel matrix on the current estimate, and its variance about its mean."""
        size, current = self.search.size, earlier[-1][channel]
        references = features_at(noisy.planes[channel], [current], groups[:, 0], size)
        labels = self.inductive.clusters.labels(references)
        rows = gather(current, groups, size)[..., : size**2]
        rows = rows - rows[:, :1].mean(axis=2, keepdims=True)
        apart = rows - rows.mean(axis=1, keepdims=True)
        signal_var = np.einsum("gij,gij->g", apart, apart) / apart[0].size
        # These are the units of the anchor's patch, in which the RBF width was learned.
        rows /= np.sqrt(1 + references.contrast)[:, None, None]
        inputs = embed(rows[:, :, None])
        return self.inductive.kernel(labels[:, None, None])(inputs, inputs), signal_var


def features_at(
    noisy: Floats, estimates: Sequence[Floats], positions: Indices, size: int
) -> Features:
    """One batch of chosen patches: stacked into planes one patch wide, they lie on a grid."""
    noisy, *stacks = (
        gather(plane, positions, size)[:, : size**2].reshape(-1, size)
        for plane in (noisy, *estimates)
    )
    (batch,) = features(noisy, stacks, size, size)
    return batch._replace(positions=positions)
