"""Write a trained network as ONNX graphs, one for grey and one for colour."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch

from gpdenoise.arrays import Floats
from gpdenoise.fitting.tuning.graphs import packed
from gpdenoise.grain import OCTAVES
from gpdenoise.steps import Observed
from gpdenoise.steps.bm3d import NETWORK_PILOT
from gpdenoise.steps.network import feed, runtime
from training.diet import Diet
from training.unet import UNet

_IN_INTEGERS = ("/trunk/before/", "/trunk/down/", "/trunk/inner/", "/trunk/up/")
_SKIP = "/trunk/before/before.0/Add"  # the short way from input to output stays in floats
_CALIBRATION_CROPS = 80


def load_network(checkpoint: Path) -> UNet:
    network = UNet()
    network.load_state_dict(torch.load(checkpoint, map_location="cpu")["states"][0])
    return network.eval()


def graph(network: UNet, channels: int, diet: Diet) -> bytes:
    """The graph for any size of tile, mostly in 8-bit integers.

    Rounding in the last block would show: the result would change by over 0.01 sigma with the
    image's units.
    """
    runtime()  # first, so that it loads without its telemetry
    from onnxruntime import quantization

    model, rng = _in_floats(network, channels), np.random.default_rng(0)
    crops = (diet.noisy(rng, 96, channels)[0] for _ in range(_CALIBRATION_CROPS))
    names = [node.name for node in model.graph.node if node.name.startswith(_IN_INTEGERS)]
    names.remove(_SKIP)
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            path := Path(folder, "network.onnx"),
            _Feeds(crops),
            quantization.QuantFormat.QOperator,
            per_channel=True,
            reduce_range=True,  # 7-bit weights, whose products cannot overflow under AVX2
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=names,
            calibrate_method=quantization.CalibrationMethod.Percentile,
            extra_options={"CalibPercentile": 99.995},
        )
        return packed(onnx.load(path))


class _Feeds:
    def __init__(self, crops: Iterator[Observed]) -> None:
        self._crops = crops

    def get_next(self) -> dict[str, Floats] | None:
        noisy = next(self._crops, None)
        return noisy and feed(noisy.planes, NETWORK_PILOT(noisy), noisy.grain)


def _in_floats(network: UNet, channels: int) -> onnx.ModelProto:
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
    return onnx.load_from_string(buffer.getvalue())
