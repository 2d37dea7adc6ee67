"""Transduction as equation 8 prints it, which the library does not use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpdenoise.patches.matching import Search, match, thinned
from gpdenoise.patches.rows import Blend, batches, bell, gather
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.kernels import embed, kernel_inputs
from gpdenoise.steps.gp.multikernel import KernelInductive, features_at

_SEARCH = Search(count=26, window=32, stride=3, size=9)  # a patch and its 25 neighbours


@dataclass(frozen=True)
class PrintedTransductive:
    """Add to each patch a second prediction, made from its neighbours' predicted outputs.

    The GP's outputs are corrections to the anchor, so it is those that count twice.
    """

    inductive: KernelInductive
    ridges: np.ndarray  # each cluster's residual variance over its amplitude

    def __call__(self, noisy: Observed, earlier: Sequence[np.ndarray]) -> np.ndarray:
        (plane,), (current,), size = noisy.planes, earlier[-1], _SEARCH.size
        seen = [earlier[index][0] for index in self.inductive.view.inputs]
        blend, predicted = Blend(plane.shape, bell(size, size / 2.5)), current - seen[0]
        for groups in batches(thinned(match(current, _SEARCH), plane.shape, _SEARCH, every=2)):
            batch = features_at(plane, seen, groups.ravel(), size)
            labels = self.inductive.clusters.labels(batch)[:: _SEARCH.count, None, None]
            inputs = embed(kernel_inputs(batch, size).reshape(*groups.shape, -1, size**2))
            K = self.inductive.kernel(labels)(inputs, inputs)
            ridge = self.ridges[labels] * np.eye(_SEARCH.count - 1)
            shares = np.linalg.solve(K[:, 1:, 1:] + ridge, K[:, 1:, :1]).astype(np.float32)
            rows = shares.mT @ gather(predicted, groups[:, 1:], size)
            blend.add(rows, groups[:, 0], np.ones(len(groups), np.float32))
        return (current + blend.mean())[None]
