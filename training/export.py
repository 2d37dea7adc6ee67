"""Write a trained network as an ONNX graph."""

import io
import warnings

import onnx
import torch

from gpdenoise.grain import OCTAVES
from gpdenoise.networks import graphs
from training.unet import UNet


def graph(network: UNet, channels: int) -> bytes:
    inputs = {name: torch.zeros(1, channels, 32, 32) for name in ("noisy", "pilot")}
    return traced(network, inputs | {"grain": torch.zeros(1, channels, len(OCTAVES))}, ["estimate"])


def traced(network: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str]) -> bytes:
    """For images of any size."""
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
    return graphs.packed(onnx.load_from_string(buffer.getvalue()))
