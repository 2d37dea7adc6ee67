"""The layers' kernels against plain NumPy, and whole networks against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import gpdenoise
from gpdenoise.networks import graphs, layers
from gpdenoise.networks.runner import Runner
from gpdenoise.networks.runtime import session
from gpdenoise.noise import blind
from gpdenoise.steps.network import Network, feed

SHAPES = pytest.mark.parametrize(
    "shape", [(1, 1, 1, 16), (2, 9, 14, 5), (1, 12, 8, 32), (1, 26, 55, 48)]
)


def random(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def plain(x, weight, bias):
    side = weight.shape[1]
    margin, stride = (1, 1) if side == 3 else (0, side)
    padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    windows = sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]
    return np.einsum("nyxijk,ojki->nyxo", windows, weight) + bias


def networks_of(model):
    return [step for step in gpdenoise.load_model(model).steps if isinstance(step, Network)]


@SHAPES
@pytest.mark.parametrize("side", [1, 2, 3])
def test_a_convolution_writes_or_adds(shape, side):
    shape = (shape[0], max(shape[1], side), max(shape[2], side), shape[3])
    x, weight, bias = random(shape, (20, side, side, shape[3]), 20)
    layer, expected = layers.Convolution(weight, bias), plain(x, weight, bias)
    result = layer(layers.widened(x))
    assert_allclose(result[..., :20], expected, atol=1e-3)
    assert not result[..., 20:].any()
    assert_allclose(layer(layers.widened(x), result)[..., :20], 2 * expected, atol=2e-3)


@SHAPES
def test_a_gate(shape):
    x, weight, bias = random(shape, (shape[3], 1, 1, shape[3]), shape[3])
    expected = x * plain(x, weight / 8, bias).clip(0, 1)
    result = layers.Convolution(weight / 8, bias).gate(layers.widened(x))
    assert_allclose(result[..., : shape[3]], expected, atol=1e-5)


def test_enlarging():
    small, large = random((2, 3, 5, 32), (2, 6, 10, 32))
    expected = large + small.repeat(2, 1).repeat(2, 2)
    assert_allclose(layers.add_enlarged(small, large), expected)


def test_layers_refuse_what_would_take_them_out_of_bounds():
    x, wide, weight, bias = random((1, 8, 8, 16), (1, 8, 8, 32), (32, 3, 3, 16), 32)
    layer = layers.Convolution(weight, bias)
    for call in (
        lambda: layer(wide),
        lambda: layer(x, x),
        lambda: layer.gate(x),
        lambda: layers.Convolution(weight[:, :1, :1], bias).gate(x),
        lambda: layers.Convolution(weight, bias[:4]),
        lambda: layers.add_enlarged(x, x),
    ):
        with pytest.raises(ValueError, match=r"layer|gate"):
            call()


@pytest.mark.parametrize("planes", [1, 3])
def test_every_network_gives_what_onnx_runtime_does(planes):
    (noisy,) = random((planes, 48, 80))
    released = Path(__file__).parent / "models" / "format-2.gpd"
    steps = [step for model in ("balanced", "text", released) for step in networks_of(model)]
    informed = feed(noisy, noisy / 3, np.zeros((planes, 4), np.float32))
    cases = [(step.grey if planes == 1 else step.colour, informed) for step in steps]
    for graph, inputs in [*cases, (blind._graph(planes), {"noisy": noisy[None]})]:
        expected = session(graphs.in_floats(graph).SerializeToString()).run(None, inputs)
        for found, wanted in zip(Runner(graph)(inputs), expected, strict=True):
            assert_allclose(found, wanted, atol=2e-4)


@pytest.mark.parametrize("change", ["operator", "stride"])
def test_a_layer_of_another_kind_is_refused(change):
    model = graphs.in_floats(networks_of("balanced")[0].grey)
    if change == "operator":
        next(node for node in model.graph.node if node.op_type == "HardSigmoid").op_type = "Tanh"
    else:
        node = next(node for node in model.graph.node if node.op_type == "Conv")
        node.attribute.append(onnx.helper.make_attribute("strides", [2, 2]))
    with pytest.raises(ValueError, match="cannot run"):
        Runner(model.SerializeToString())
