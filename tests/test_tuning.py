"""Training without PyTorch: each part against its definition, or against ONNX Runtime."""

from itertools import count

import numpy as np
import pytest
from glyphs import gain, noisy, page
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from skimage import data

import gpdenoise
from gpdenoise.engine.progress import unreported
from gpdenoise.fitting.network import Tuning
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.trials import Trials
from gpdenoise.fitting.tuning.backprop import LOSS_FLOOR, Tunable
from gpdenoise.fitting.tuning.convolution import convolve
from gpdenoise.noise import Gaussian
from gpdenoise.steps import Observed
from gpdenoise.steps.bm3d import PILOT
from gpdenoise.steps.network import Network, feed

BASE = gpdenoise.load_model("balanced")
NETWORK = next(step for step in BASE.steps if isinstance(step, Network))


def windows(x):
    return sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), (3, 3), (1, 2))


@pytest.mark.parametrize(("shape", "outputs"), [((2, 9, 14, 5), 20), ((7, 32, 36, 48), 4)])
def test_winograd_is_the_plain_convolution_and_its_slopes(shape, outputs):
    rng = np.random.default_rng(0)
    shapes = shape, (outputs, 3, 3, shape[3]), outputs, (*shape[:3], outputs)
    x, weight, bias, slope = (rng.standard_normal(s, np.float32) for s in shapes)
    result, slopes = convolve(x, weight, bias)
    expected = (
        np.einsum("nyxijk,ojki->nyxo", windows(x), weight) + bias,
        np.einsum("nyxojk,ojki->nyxi", windows(slope), weight[:, ::-1, ::-1]),
        np.einsum("nyxijk,nyxo->ojki", windows(x), slope),
        slope.sum((0, 1, 2)),
    )
    for found, plain in zip((result, *slopes(slope)), expected, strict=True):
        assert_allclose(found, plain, atol=1e-4 * np.abs(plain).max())


@pytest.mark.parametrize("channels", [1, 3])
def test_the_gradient_foretells_the_loss_of_the_rewritten_graph(channels):
    truth = np.float32(data.astronaut()[100:140, 200:248, :channels].T / 25).copy()
    tile = Observed.white(truth + np.random.default_rng(0).standard_normal(truth.shape, np.float32))
    pilot, network = PILOT(tile), Tunable(NETWORK.grey if channels == 1 else NETWORK.colour)

    def estimate():
        return Network(*[network.graph()] * 2)(tile, [pilot])

    def loss():
        return np.log(np.mean((estimate() - truth) ** 2) + LOSS_FLOOR) * truth.size / 2

    assert np.std(estimate() - Network(NETWORK.grey, NETWORK.colour)(tile, [pilot])) < 0.002
    gradient = network.gradient([feed(tile.planes, pilot, tile.grain)], truth[None])
    names = list(network.weights)
    for name in names[:: len(names) // 5]:
        # Each sign in turn, so that the curvature cancels.
        way, losses = 0.002 * np.sign(gradient[name]), []
        for times in (1, -2):
            network.weights[name] += times * way
            losses.append(loss())
        network.weights[name] += way
        assert losses[0] - losses[1] == pytest.approx(2 * np.vdot(gradient[name], way), rel=0.15)


def test_one_wild_gradient_does_not_spoil_a_tuning(monkeypatch):
    calls, plain = count(), Tunable.gradient

    def gradient(self, feeds, truth):
        found = plain(self, feeds, truth)
        if next(calls) != 6:
            return found
        rng = np.random.default_rng(0)
        return {name: 1e6 * rng.standard_normal(x.shape, np.float32) for name, x in found.items()}

    monkeypatch.setattr(Tunable, "gradient", gradient)
    assert gain_of(tuned(1)) > 1


def tuned(workers):
    pieces = [Piece(page(seed)[None], seed) for seed in range(6)]
    tuning = Tuning(Trials(pieces, lambda rng: Gaussian(40), BASE.tiling), workers, unreported)
    return tuning.tuned(BASE.steps, np.arange(6), 4.2e5, np.random.default_rng(0))


def gain_of(network):
    clean = page(99, (8, 8))
    before, after = (
        gpdenoise.denoise(noisy(clean), 40, model=gpdenoise.Model((BASE.steps[0], x), BASE.tiling))
        for x in (NETWORK, network)
    )
    return gain(clean, before, after)


def test_a_short_tuning_gains_on_a_new_page_whatever_the_workers():
    one = tuned(1)
    assert one == tuned(2)
    assert one.colour is NETWORK.colour
    assert gain_of(one) > 1
