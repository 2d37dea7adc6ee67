"""`colour_strength` and `keep_grain`."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import gpdenoise

CLEAN = data.astronaut()[100:164, 200:264].astype(np.float64)
NOISY = np.random.default_rng(0).normal(CLEAN, 20)
denoise = partial(gpdenoise.denoise, sigma=20, model="fast")


def luma(image):
    return image.mean(-1)


def chroma(image):
    return image - image.mean(-1, keepdims=True)


@pytest.mark.parametrize(("strength", "colour"), [(1, 2), (1, 0), (0, 1), (0.5, 0.5)])
def test_luma_and_chroma_each_follow_their_own_strength(strength, colour):
    result = denoise(NOISY, strength=strength, colour_strength=colour)
    assert_allclose(luma(result), luma(denoise(NOISY, strength=strength)), atol=1e-9)
    assert_allclose(chroma(result), chroma(denoise(NOISY, strength=colour)), atol=1e-9)


def test_grey_has_no_chroma_to_treat():
    assert_array_equal(denoise(NOISY[..., 0], colour_strength=3), denoise(NOISY[..., 0]))


@pytest.mark.parametrize("share", [0.3, 1])
def test_grain_comes_back_in_luma_alone(share):
    plain, result = denoise(NOISY), denoise(NOISY, keep_grain=share)
    assert_allclose(luma(result - plain), share * luma(NOISY - plain), atol=1e-9)
    assert_allclose(chroma(result), chroma(plain), atol=1e-9)


def test_grain_brings_back_no_outlier_and_fills_no_hole():
    noisy = NOISY[..., 0].copy()
    noisy[20, 20], noisy[40, 40] = 1e4, np.nan
    result = denoise(noisy, keep_grain=0.5, outliers="remove")
    assert abs(result[20, 20] - CLEAN[20, 20, 0]) < 60
    assert_array_equal(np.isnan(result), np.isnan(noisy))


def test_error_bars_allow_for_the_grain():
    mean, std, _ = gpdenoise.posterior(NOISY, 20, model="fast", keep_grain=0.5)
    assert 0.92 < np.mean(np.abs(mean - CLEAN) < 1.96 * std) < 0.99


@pytest.mark.parametrize(
    "options", [{"keep_grain": 1.5}, {"keep_grain": "some"}, {"colour_strength": -1}], ids=str
)
def test_bad_values_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is "):
        denoise(NOISY, **options)
