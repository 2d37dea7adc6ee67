"""Write a trained network as ONNX graphs, one for grey and one for colour."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from gpdenoise.grain import OCTAVES
from gpdenoise.training.unet import UNet


def load_network(checkpoint: Path) -> UNet:
    network = UNet()
    network.load_state_dict(torch.load(checkpoint, map_location="cpu")["states"][0])
    return network.eval()


def graph(network: UNet, channels: int) -> bytes:
    """The graph for any size of tile."""
    tiles = [torch.zeros(1, channels, 32, 32) for _ in range(2)]
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing warns that `channels` is fixed
        torch.onnx.export(
            network,
            (*tiles, torch.zeros(1, channels, len(OCTAVES))),
            buffer,
            input_names=["noisy", "pilot", "grain"],
            output_names=["estimate"],
            dynamic_axes={name: {2: "y", 3: "x"} for name in ("noisy", "pilot", "estimate")},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for weights in model.graph.initializer:
        values = onnx.numpy_helper.to_array(weights)
        if values.ndim == 4:  # half precision loses nothing here, and halves the compressed size
            rounded = values.astype(np.float16).astype(np.float32)
            weights.CopyFrom(onnx.numpy_helper.from_array(rounded, weights.name))
    return model.SerializeToString()
