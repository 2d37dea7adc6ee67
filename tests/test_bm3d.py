import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dct
from skimage import data

from gpdenoise import estimators, grain, metrics
from gpdenoise.patches.matching import Search, match
from gpdenoise.steps import Observed, bm3d
from gpdenoise.steps.bm3d import Bm3d

DCT = dct(np.eye(8), axis=0, norm="ortho")


def haar(count):
    if count == 1:
        return np.ones((1, 1))
    rows = np.vstack([np.kron(haar(count // 2), [1, 1]), np.kron(np.eye(count // 2), [1, -1])])
    return rows / np.sqrt(2)


def naive_pass(noisy, guide, groups, threshold):
    sums, window = np.zeros((2, *noisy.shape)), np.outer(np.kaiser(8, 2), np.kaiser(8, 2))
    for group in groups:
        corners = zip(*np.divmod(group, noisy.shape[1]), strict=True)
        places = [np.s_[y : y + 8, x : x + 8] for y, x in corners]
        across = haar(len(group))

        def spectrum(plane, across=across, places=places):
            return np.einsum("gp,pyx->gyx", across, [DCT @ plane[p] @ DCT.T for p in places])

        if guide is None:
            gain = 1.0 * (np.abs(spectrum(noisy)) > threshold)
        else:
            gain = spectrum(guide) ** 2 / (spectrum(guide) ** 2 + 1)
        gain[0, 0, 0] = 1
        patches = DCT.T @ np.einsum("gp,gyx->pyx", across, gain * spectrum(noisy)) @ DCT
        for place, patch in zip(places, patches, strict=True):
            sums[:, *place] += np.array([window * patch, window]) / np.sum(gain**2)
    return sums[0] / sums[1]


@pytest.fixture
def plane():
    clean = data.camera()[100:124, 200:240] / 20
    return np.random.default_rng(0).normal(clean).astype(np.float32)


def test_both_passes_match_the_definition(plane):
    hard, wiener, noisy = Search(8, 16, 4), Search(16, 16, 4), Observed.white(plane[None])
    basic = Bm3d(hard)(noisy)[0]
    assert_allclose(basic, naive_pass(plane, None, match(plane, hard), 2.7), atol=1e-4)
    final = naive_pass(plane, basic, match(basic, wiener), None)
    assert_allclose(Bm3d(hard, wiener)(noisy)[0], final, atol=1e-4)


def test_the_matrices_do_what_the_butterflies_do(plane, monkeypatch):
    monkeypatch.setitem(bm3d._TRANSFORMS, "by matrices", bm3d._TRANSFORMS["dct"])
    search = Search(8, 16, 4)
    found = Bm3d(search, transform="by matrices")(Observed.white(plane[None]))[0]
    assert_allclose(found, naive_pass(plane, None, match(plane, search), 2.7), atol=1e-4)


@pytest.mark.parametrize("transform", ["dct", "bior1.5"])
def test_with_no_threshold_the_transforms_invert(plane, transform):
    step = Bm3d(Search(8, 16, 4), transform=transform, threshold=0)
    assert_allclose(step(Observed.white(plane[None]))[0], plane, atol=1e-4)


def test_coefficient_variance_is_that_of_drawn_noise():
    coarse = grain.normalised(np.array([1.0, 0.7, 0.0, -1.0]))
    white = np.random.default_rng(0).standard_normal((512, 512))
    noise = np.fft.ifft2(np.fft.fft2(white) * grain.amplitude(coarse, white.shape)).real
    blocks = DCT @ noise.reshape(64, 8, 64, 8).swapaxes(1, 2) @ DCT.T
    assert noise.var() == pytest.approx(1, rel=0.03)
    assert_allclose(grain.coefficient_variance(coarse, DCT), blocks.var((0, 1)), rtol=0.12)


@pytest.mark.parametrize("estimator", [estimators.bm3d, estimators.epll, estimators.lssc])
def test_each_estimator_denoises_on_its_own(estimator):
    clean = data.camera()[100:196, 200:296]
    noisy = np.random.default_rng(0).normal(clean, 25)
    assert metrics.psnr(clean, estimator(noisy, 25), data_range=255) > 28
