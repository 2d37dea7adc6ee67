"""Rewrite a network's ONNX graph."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, helper, numpy_helper

from gpdenoise.arrays import Array

# Each operator on integers, with the one that it stands for and the inputs that are not scales.
_IN_FLOATS = {
    "QuantizeLinear": ("Identity", (0,)),
    "DequantizeLinear": ("Identity", (0,)),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QLinearConv": ("Conv", (0, 3, 8)),
}
# A convolution whose integers count in these steps is a gate: their range clips it from 0 to 1.
GATE_STEP = np.float32(1 / 255)


def constants(model: ModelProto) -> dict[str, Array]:
    tensors = _tensors(model)
    tensors |= {n.output[0]: n.attribute[0].t for n in model.graph.node if n.op_type == "Constant"}
    return {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def options(node: NodeProto) -> dict[str, Any]:
    return {option.name: helper.get_attribute_value(option) for option in node.attribute}


def in_floats(graph: bytes) -> ModelProto:
    """The same network, with no arithmetic in integers."""
    model = onnx.load_from_string(graph)
    known, weights, nodes = constants(model), {}, []
    for node in model.graph.node:
        nodes.append(node)
        if node.op_type == "QLinearConv":
            input_scale, weight, scale, zero, bias = (known[node.input[i]] for i in (1, 3, 4, 5, 8))
            scale, zero = (np.reshape(x, (-1, 1, 1, 1)).astype(np.float32) for x in (scale, zero))
            weights[node.input[3]] = (weight - zero) * scale
            weights[node.input[8]] = bias * scale.ravel() * input_scale
            if known[node.input[6]] == GATE_STEP and known[node.input[7]] == 0:
                gate, node.output[0] = node.output[0], f"{node.output[0]} unclipped"
                clip = helper.make_node("HardSigmoid", node.output, [gate], alpha=1.0, beta=0.0)
                nodes.append(clip)
        if node.op_type in _IN_FLOATS:
            node.op_type, kept = _IN_FLOATS[node.op_type]
            node.domain, node.input[:] = "", [node.input[index] for index in kept]
            if node.op_type != "Conv":
                del node.attribute[:]
    return with_weights(_rebuilt(model, nodes, list(model.graph.output), _tensors(model)), weights)


def with_weights(model: ModelProto, weights: dict[str, Array]) -> ModelProto:
    tensors = _tensors(model)
    tensors |= {name: numpy_helper.from_array(np.float32(x), name) for name, x in weights.items()}
    return _rebuilt(model, list(model.graph.node), list(model.graph.output), tensors)


def without_copies(model: ModelProto) -> ModelProto:
    """With no node that merely gives a value another name."""
    originals: dict[str, str] = {}
    nodes, outputs = [], {value.name for value in model.graph.output}
    for node in model.graph.node:
        node.input[:] = [originals.get(name, name) for name in node.input]
        if node.op_type == "Identity" and node.output[0] not in outputs:
            originals[node.output[0]] = node.input[0]
        else:
            nodes.append(node)
    return _rebuilt(model, nodes, list(model.graph.output), _tensors(model))


def downstream(nodes: Sequence[NodeProto], names: Iterable[str]) -> set[str]:
    """These values, and all that depend on them."""
    found = set(names)
    for node in nodes:
        if not found.isdisjoint(node.input):
            found.update(node.output)
    return found


def upstream(nodes: Sequence[NodeProto], names: Iterable[str]) -> set[str]:
    """These values, and all that they depend on."""
    found = set(names)
    for node in reversed(nodes):
        if not found.isdisjoint(node.output):
            found.update(node.input)
    return found


def only(
    model: ModelProto, nodes: list[NodeProto], outputs: list[str], inputs: Sequence[str] = ()
) -> bytes:
    """A part of the graph, which gives these of its values, from those or else from its inputs."""
    wanted, given = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
        for names in (outputs, inputs)
    )
    return _rebuilt(model, nodes, wanted, _tensors(model), given).SerializeToString()


def packed(model: ModelProto) -> bytes:
    """Half precision loses nothing in the weights, and halves their compressed size."""
    weights = constants(model).items()
    rounded = {name: x.astype(np.float16) for name, x in weights if x.ndim == 4 and x.dtype == "f"}
    return with_weights(model, rounded).SerializeToString()


def _tensors(model: ModelProto) -> dict[str, onnx.TensorProto]:
    return {tensor.name: tensor for tensor in model.graph.initializer}


def _rebuilt(
    model: ModelProto, nodes: list, outputs: list, tensors: dict, inputs: Sequence = ()
) -> ModelProto:
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in tensors.items() if name in used]
    graph = helper.make_graph(nodes, "network", inputs or model.graph.input, outputs, kept)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
