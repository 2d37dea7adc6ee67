import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from gpdenoise import denoise, posterior
from gpdenoise.engine.stack import REACH
from gpdenoise.steps import neighbours

SCENE, SIGMA = data.camera()[80:240, 160:320].astype(np.float64), 25
FILM = np.array([ndimage.shift(SCENE, (0.9 * t, 1.2 * t))[32:128, 32:128] for t in range(16)])


def with_noise(clean):
    return np.random.default_rng(0).normal(clean, SIGMA)


def solve(noisy, across="Z", model="fast"):
    return denoise(noisy, SIGMA, axes="ZYX", across=across, model=model)


def gain(clean, noisy, model="fast"):
    alone, together = (np.mean((solve(noisy, a, model) - clean) ** 2) for a in (None, "Z"))
    return 10 * np.log10(alone / together)


def test_accumulating_matches_the_definition():
    rng = np.random.default_rng(0)
    own = rng.standard_normal((2, 30, 64), np.float32)
    theirs = own + rng.standard_normal(own.shape, np.float32) * rng.random((30, 1), np.float32)
    weights, sums = np.full(30, 0.9, np.float32), own.copy()
    neighbours._accumulate(
        own, theirs, np.float32(0.2), np.float32([3, 1, 0.1, 0.5]), weights, sums
    )
    noisy_apart, apart = np.square(theirs + 0.2 - own).mean(2)
    peaks = np.mean((theirs + 0.2 - own)[1] ** 4, axis=1)
    expected = np.minimum(0.9, np.exp(0.1 - 3 * apart - (noisy_apart - 2) - 0.5 * peaks))
    assert_allclose(weights, expected, rtol=1e-4)
    assert_allclose(sums, own + (theirs + 0.2) * expected[:, None], atol=1e-5)


@pytest.mark.parametrize("model", ["fast", "balanced"])
def test_a_moving_scene_gains_two_decibels(model):
    assert gain(FILM, with_noise(FILM), model) > 2


def test_error_bars_hold_the_truth():
    result = posterior(with_noise(FILM), SIGMA, axes="ZYX", model="fast")
    assert 0.9 < np.mean(np.abs(result.mean - FILM) < 1.96 * result.std) < 0.98


def test_time_is_used_only_when_asked():
    noisy = with_noise(FILM[:3])
    assert_array_equal(denoise(noisy, SIGMA, axes="TYX", model="fast"), solve(noisy, None))
    assert_array_equal(denoise(noisy, SIGMA, axes="TYX", across="T", model="fast"), solve(noisy))


def test_a_plane_depends_only_on_those_in_reach():
    noisy = with_noise(FILM[:, :40, :40])
    assert_array_equal(solve(noisy[7 - REACH : 8 + REACH])[REACH], solve(noisy)[7])


def test_each_plane_keeps_its_mean_through_flicker():
    noisy = with_noise(FILM + 12 * (np.arange(16) % 3)[:, None, None])
    assert_allclose(solve(noisy).mean((1, 2)), noisy.mean((1, 2)), atol=0.3)


def test_a_flash_stays_in_its_own_frame():
    noisy, spot = with_noise(FILM[:9]), np.s_[40, 40:43]
    flashed = noisy.copy()
    flashed[4][spot] += 200
    added = (solve(flashed) - solve(noisy))[:, *spot].mean(1)
    assert added[4] > 0.95 * (solve(flashed, None) - solve(noisy, None))[4][spot].mean()
    assert np.abs(np.delete(added, 4)).max() < 0.03 * 200


@pytest.mark.parametrize("model", ["fast", "balanced"])
def test_unrelated_planes_lose_nothing(model):
    planes = data.camera()[100:292, 100:388].reshape(2, 96, 3, 96).swapaxes(1, 2).reshape(6, 96, 96)
    assert gain(planes, with_noise(planes), model) > -0.02


def test_duplicated_planes_lose_nothing():
    noisy = with_noise(FILM[:1]).repeat(5, axis=0)
    assert_array_equal(solve(noisy), solve(noisy, None))
