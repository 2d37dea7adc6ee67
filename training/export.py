"""Write a trained network as ONNX graphs that work in 8-bit integers."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
import torch

from gpdenoise.arrays import Floats
from gpdenoise.fitting.tuning import graphs
from gpdenoise.grain import OCTAVES
from gpdenoise.runtime import runtime
from gpdenoise.steps.bm3d import NETWORK_PILOT
from gpdenoise.steps.network import feed
from training.diet import Diet
from training.unet import UNet

CALIBRATION_CROPS = 80


def graph(network: UNet, channels: int, diet: Diet) -> bytes:
    """The graph for any size of tile."""
    inputs = {name: torch.zeros(1, channels, 32, 32) for name in ("noisy", "pilot")}
    inputs["grain"] = torch.zeros(1, channels, len(OCTAVES))
    rng = np.random.default_rng(0)
    crops = (diet.noisy(rng, 96, channels)[0] for _ in range(CALIBRATION_CROPS))
    feeds = (feed(x.planes, NETWORK_PILOT(x), x.grain) for x in crops)
    return in_integers(traced(network, inputs, ["estimate"]), feeds)


def traced(
    network: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str]
) -> onnx.ModelProto:
    """In floats, for images of any size."""
    images = [name for name, tensor in inputs.items() if tensor.ndim == 4] + outputs
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing warns that the channels are fixed
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            buffer,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {2: f"{name} y", 3: f"{name} x"} for name in images},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def in_integers(model: onnx.ModelProto, feeds: Iterator[dict[str, Floats]]) -> bytes:
    """Every convolution and all of the trunk."""
    runtime()  # first, so that it loads without its telemetry
    from onnxruntime import quantization

    model, gates = _with_clipped_gates(model)
    names = [
        node.name
        for node in model.graph.node
        if node.op_type == "Conv" or node.name.startswith("/trunk/")
    ]
    whole_range = {"scale": np.array(graphs.GATE_STEP), "zero_point": np.array(0, np.uint8)}
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            path := Path(folder, "network.onnx"),
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # 7-bit weights, whose products cannot overflow under AVX2
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=names,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={
                "CalibPercentile": 99.995,
                "TensorQuantOverrides": {name: [dict(whole_range)] for name in gates},
            },
        )
        return graphs.packed(onnx.load(path))


def _with_clipped_gates(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
    """Each gate as a clip from 0 to 1, which integers do for nothing. Also its values."""
    known, makers = graphs.constants(model), {node.output[0]: node for node in model.graph.node}
    weights, gates = {"zero": np.array(0), "one": np.array(1)}, []
    for node in model.graph.node:
        if node.op_type == "HardSigmoid":
            (_, weight, bias), slope = makers[node.input[0]].input, node.attribute[0].f
            weights |= {weight: slope * known[weight], bias: slope * known[bias] + 0.5}
            node.op_type = "Clip"
            node.input.extend(["zero", "one"])
            del node.attribute[:]
            gates += [node.input[0], node.output[0]]
    return graphs.with_weights(model, weights), gates
