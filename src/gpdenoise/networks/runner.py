"""Turn an ONNX graph into layers, with what ONNX Runtime is to do before and after them."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from gpdenoise.arrays import Floats
from gpdenoise.networks import graphs, layers
from gpdenoise.networks.runtime import session


class _Layer(NamedTuple):
    run: Callable[..., Floats]
    inputs: tuple[str, ...]
    output: str
    overwrites: bool = False  # its last input


class Runner:
    """Gives what ONNX Runtime would for the graph in floats, sooner."""

    def __init__(self, graph: bytes) -> None:
        model = graphs.without_copies(graphs.in_floats(graph))
        nodes, self._known = list(model.graph.node), graphs.constants(model)
        self._makers = {name: node for node in nodes for name in node.output}
        convolutions = [node for node in nodes if node.op_type == "Conv"]
        late = graphs.downstream(nodes, [node.output[0] for node in convolutions])
        inner = late & graphs.upstream(nodes, [node.output[0] for node in convolutions])
        front, back = (
            [node for node in nodes if node.output[0] in part]
            for part in (set(self._makers) - late, late - inner)
        )
        # Each part has constants of its own.
        back = [node for node in front if node.op_type == "Constant"] + back
        wanted = _inputs(back) - {name for node in back for name in node.output} - set(self._known)
        self._results, self._passed = sorted(wanted & inner), sorted(wanted - inner)
        self._layers = list(self._planned(self._results, inner, set()))
        self._needed_after = [
            _inputs_of(self._layers[position + 1 :]).union(self._results)
            for position in range(len(self._layers))
        ]
        self._features = sorted(_inputs_of(self._layers) - inner)
        self._made = sorted({*self._features, *self._passed} & set(self._makers))
        self._front = session(graphs.only(model, front, self._made))
        outputs = [value.name for value in model.graph.output]
        self._back = session(graphs.only(model, back, outputs, sorted(wanted)))

    def __call__(self, feed: dict[str, Floats]) -> list[Floats]:
        made = feed | dict(zip(self._made, self._front.run(None, feed), strict=True))
        values = {name: layers.widened(np.moveaxis(made[name], 1, 3)) for name in self._features}
        made = {name: made[name] for name in self._passed}
        for layer, needed in zip(self._layers, self._needed_after, strict=True):
            *inputs, last = map(values.__getitem__, layer.inputs)
            if layer.overwrites and layer.inputs[-1] in needed.union(layer.inputs[:-1]):
                last = last.copy()
            values[layer.output] = layer.run(*inputs, last)
            values = {name: x for name, x in values.items() if name in needed}
        for name in self._results:
            channels = len(self._known[self._makers[name].input[1]])
            made[name] = np.ascontiguousarray(np.moveaxis(values.pop(name)[..., :channels], 3, 1))
        return list(self._back.run(None, made))

    def _planned(self, names: Iterable[str], inner: set[str], done: set[str]) -> Iterator[_Layer]:
        for name in names:
            if name in inner and name not in done:
                done.add(name)
                layer = self._layer(self._makers[name])
                yield from self._planned(layer.inputs, inner, done)
                yield layer

    def _layer(self, node: NodeProto) -> _Layer:
        """Sums and gates are done as a convolution's result is written."""
        (output,), last = node.output, self._makers.get(node.input[-1], NodeProto())
        match node.op_type, last.op_type:
            case "Conv", _:
                return _Layer(self._convolution(node), (node.input[0],), output)
            case "Relu", _:
                return _Layer(layers.rectified, (node.input[0],), output)
            case "Add", "Conv":
                return _Layer(self._convolution(last), (last.input[0], node.input[0]), output, True)
            case "Add", "Resize":
                return _Layer(layers.add_enlarged, (last.input[0], node.input[0]), output, True)
            case "Mul", "HardSigmoid":
                gate = self._makers.get(last.input[0], NodeProto())
                if gate.op_type == "Conv" and gate.input[0] == node.input[0]:
                    slope = {"alpha": 0.2, "beta": 0.5} | graphs.options(last)
                    layer = self._convolution(gate, slope["alpha"], slope["beta"])
                    return _Layer(layer.gate, (node.input[0],), output, True)
        raise _unknown(node)

    def _convolution(
        self, node: NodeProto, gain: float = 1, shift: float = 0
    ) -> layers.Convolution:
        weight, bias = (np.float32(gain) * self._known[name] for name in node.input[1:])
        stride, margin = (1, 1) if weight.shape[2] == 3 else (weight.shape[2], 0)
        usual = {"strides": [stride] * 2, "pads": [margin] * 4, "dilations": [1, 1], "group": 1}
        if any(graphs.options(node).get(name) != value for name, value in usual.items()):
            raise _unknown(node)
        return layers.Convolution(np.moveaxis(weight, 1, 3), bias + np.float32(shift))


@lru_cache(maxsize=6)
def runner(graph: bytes) -> Runner:
    return Runner(graph)


def _unknown(node: NodeProto) -> ValueError:
    return ValueError(f"the network has a layer, {node.op_type}, that gpdenoise cannot run")


def _inputs(nodes: Iterable[NodeProto]) -> set[str]:
    return {name for node in nodes for name in node.input if name}


def _inputs_of(later: Iterable[_Layer]) -> set[str]:
    return {name for layer in later for name in layer.inputs}
