"""Noise that is measured across frames, on simulations and on real series."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from benchmarks import simulated, stacks
from benchmarks.locations import argument_parser
from gpdenoise import denoise, estimate_noise
from gpdenoise.noise import NoiseModel, Series

REAL = argument_parser("").get_default("data") / "series"
TEXTURE = np.random.default_rng(1).normal(200, 30, (64, 64))  # no single frame tells it from noise
STILL = np.repeat(TEXTURE[None], 20, axis=0)
UNEVEN = np.linspace(5, 15, 64)


def with_noise(clean, sigma):
    return np.random.default_rng(0).normal(clean, sigma)


def test_fixed_texture_is_not_noise():
    noisy = with_noise(STILL, 10)
    assert estimate_noise(noisy, axes="TYX").sigma == pytest.approx(10, rel=0.05)
    assert np.std(denoise(noisy, axes="TYX", model="fast") - STILL) < 2.6


def test_the_noise_is_mapped():
    noisy = with_noise(STILL, UNEVEN)
    noise = estimate_noise(noisy, axes="TYX").mapped(list(noisy[:, None]))
    assert_allclose((noise.sigma * noise.place).mean(0)[4:-4], UNEVEN[4:-4], rtol=0.08)


def test_a_saved_record_gives_what_measuring_gives():
    noisy = with_noise(STILL, UNEVEN)
    saved = json.loads(json.dumps(estimate_noise(noisy, axes="TYX").to_record()))
    again = denoise(noisy, noise=NoiseModel.from_record(saved), axes="TYX", model="fast")
    assert saved["kind"] == "series"
    assert_allclose(again, denoise(noisy, axes="TYX", model="fast"), atol=1e-3)


def test_strength_scales_the_map_too():
    noisy = with_noise(STILL, UNEVEN)
    noise = estimate_noise(noisy, axes="TYX")
    places = [model.mapped(list(noisy[:, None])).place for model in (noise, noise.scaled(2))]
    assert_allclose(*places)
    assert_array_equal(denoise(noisy, axes="TYX", model="fast", strength=0), noisy)


def test_a_dim_film_keeps_its_brightness():
    rng, clean = np.random.default_rng(0), 0.5 + data.camera()[100:164, 200:264] / 200
    counts = rng.poisson(clean, (40, 64, 64))
    noisy = ndimage.convolve1d(rng.gamma(2 * counts + 1e-9, 0.5), [0.7, 0.3])  # a photomultiplier
    assert isinstance(estimate_noise(noisy, axes="TYX"), Series)
    assert denoise(noisy, axes="TYX", model="fast").mean() == pytest.approx(noisy.mean(), rel=0.007)


def test_a_magnitude_loses_its_floor():
    scan = simulated.diffusion_scan(20, (3, 48, 48))
    real, imaginary = with_noise(np.zeros((2, *scan.scan.shape)), 80 * scan.noise_map)
    noisy = np.hypot(scan.scan + real, imaginary)
    assert estimate_noise(noisy, axes="TZYX").magnitude
    is_dark = (scan.scan > 0) & (scan.scan < 200)
    result = denoise(noisy, axes="TZYX", model="fast")
    before, after = ((series - scan.scan)[is_dark].mean() for series in (noisy, result))
    assert abs(after) < 0.4 * before


def test_motion_is_not_noise():
    film = np.array([data.camera()[100:164, 200 + 2 * t : 264 + 2 * t] for t in range(12)])
    noisy = with_noise(film, 10)
    assert estimate_noise(noisy, axes="TYX").sigma < 1.05 * estimate_noise(noisy[0]).sigma


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real series")
def test_a_real_diffusion_scan_keeps_its_anisotropy():
    change, removed, shared = map(
        float, stacks.diffusion_scores(REAL, lambda scan: denoise(scan, axes="TZYX"))
    )
    assert abs(change) < 0.01
    assert 1.5 < removed < 2.7
    assert abs(shared) < 0.1
