"""The gradient of a network's error, from its ONNX graph."""

from collections.abc import Sequence

import numpy as np

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.tuning.operators import OPERATORS
from gpdenoise.networks import graphs
from gpdenoise.networks.runtime import session

# A tile's loss is the logarithm of its squared error, as in PSNR. This is added to the error first,
# as a share of the noise's variance, to keep empty tiles from taking over.
LOSS_FLOOR = 0.1


class Tunable:
    """ONNX Runtime runs what comes before the weights, and `OPERATORS` the rest."""

    def __init__(self, graph: bytes) -> None:
        self._model = graphs.in_floats(graph)
        self._constants, nodes = graphs.constants(self._model), self._model.graph.node
        self.weights: dict[str, Floats] = {
            name: _channels_last(self._constants[name]).copy()
            for node in nodes
            if node.op_type == "Conv"
            for name in node.input[1:]
        }
        self._tuned = graphs.downstream(nodes, self.weights)
        fixed = [node for node in nodes if node.output[0] not in self._tuned]
        self._nodes = [
            (OPERATORS[node.op_type], list(node.input), graphs.options(node), node.output[0])
            for node in nodes
            if node.output[0] in self._tuned
        ]
        used = {name for _, inputs, _, _ in self._nodes for name in inputs if name}
        self._features = sorted(used - self._tuned - set(self._constants))
        self._front = session(graphs.only(self._model, fixed, self._features))

    def graph(self) -> bytes:
        """With the weights as they are now."""
        weights = {n: np.moveaxis(x, -1, min(x.ndim - 1, 1)) for n, x in self.weights.items()}
        return graphs.packed(graphs.with_weights(self._model, weights))

    def gradient(self, feeds: Sequence[dict[str, Floats]], truth: Floats) -> dict[str, Floats]:
        """Of the sum of the tiles' losses. `truth` is (tile, channel, y, x)."""
        features = zip(*(self._front.run(None, feed) for feed in feeds), strict=True)
        values = self._constants | self.weights
        for name, tiles in zip(self._features, features, strict=True):
            values[name] = _channels_last(np.concatenate(tiles))
        tape = []
        for operator, inputs, options, output in self._nodes:
            values[output], backward = operator(*map(values.get, inputs), **options)
            tape.append((backward, inputs, output))
        error = values[output] - _channels_last(truth)
        loss = np.square(error).mean((1, 2, 3), keepdims=True) + LOSS_FLOOR
        slopes: dict[str, Array] = {output: error / loss}
        while tape:
            backward, inputs, output = tape.pop()
            for name, slope in zip(inputs, backward(slopes.pop(output)), strict=False):
                if name in self._tuned:
                    slopes[name] = slopes[name] + slope if name in slopes else slope
        return slopes


def _channels_last(x: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(x, 1, -1)) if x.ndim == 4 else x
