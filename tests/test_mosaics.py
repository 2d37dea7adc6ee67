"""Denoising a colour filter mosaic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import gpdenoise
from benchmarks import sensor
from benchmarks.sensor import BAYER, BLACK, WHITE, XTRANS
from gpdenoise.api.denoising import Request
from gpdenoise.api.mosaics import measure_mosaic, pose_mosaic
from gpdenoise.engine import mosaic, sites
from gpdenoise.noise import NoiseModel, PoissonGaussian

FACE = data.astronaut()[60:204, 150:294].astype(float)
QUAD = "RRGG" * 2 + "GGBB" * 2


def solved(frame, pattern=BAYER, workers=1, **request):
    split = sites.split(frame, pattern)
    axes = "C" + "I" * (frame.ndim - 2) + "YX"
    problem, _ = pose_mosaic(split, pattern, Request(axes, **{"model": "fast"} | request))
    return problem.solve(split, None, workers)


def denoised(frame, pattern=BAYER, **request):
    return sites.join(solved(frame, pattern, **request).mean, frame.shape)


def rms(error):
    return np.sqrt(np.mean(error**2))


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.sampled_from([BAYER, "GBRG", XTRANS, QUAD]), st.integers(2, 40), st.integers(2, 40))
def test_without_noise_any_mosaic_comes_back(pattern, height, width):
    frame = np.random.default_rng(0).uniform(0, 1000, (height, width))
    assert_array_equal(sites.join(sites.split(frame, pattern), frame.shape), frame)
    assert_allclose(denoised(frame, pattern, sigma=0.01, outliers="keep"), frame, atol=0.2)


@pytest.mark.parametrize(("pattern", "side"), [(BAYER, 2), (XTRANS, 3), (QUAD, 4)])
def test_a_block_has_the_mean_of_each_colour(pattern, side):
    frame, blocks = np.random.default_rng(0).random((12, 24)), sites.Blocks(pattern)
    colours, picture = (
        sensor.colours(pattern, frame.shape),
        blocks.means(sites.split(frame, pattern)),
    )
    assert blocks.side == side
    for colour, y, x in np.ndindex(picture.shape):
        block = np.s_[y * side : (y + 1) * side, x * side : (x + 1) * side]
        assert picture[colour, y, x] == pytest.approx(frame[block][colours[block] == colour].mean())


@pytest.mark.parametrize(("pattern", "gain"), [(BAYER, 0.7), (XTRANS, 1.5)])
def test_sites_gain_from_each_other(pattern, gain):
    clean = sensor.mosaic(FACE, pattern)
    noisy = sensor.exposed(clean, 300)
    split = sites.split(noisy, pattern)
    apart = sites.join(gpdenoise.denoise(split, noise=sensor.noise(300), axes="CYX", model="fast"))
    assert 20 * np.log10(rms(apart - clean) / rms(denoised(noisy, pattern) - clean)) > gain


@pytest.mark.parametrize("is_clipped_at_black", [False, True])
def test_shadows_keep_their_hue(is_clipped_at_black):
    noise, colours = sensor.noise(300), sensor.colours(BAYER, (192, 192))
    clean = BLACK + noise.gain * np.array([0.6, 1.5, 1.0])[colours]
    noisy = sensor.exposed(clean, 300).clip(BLACK if is_clipped_at_black else 0)
    error = (denoised(noisy, noise=noise) - clean) / noise.gain
    # In electrons. Clipping alone lifts the colours by 0.58, 0.35 and 0.49.
    bias = [error[colours == colour].mean() for colour in range(3)]
    assert_allclose(bias, 0, atol=0.15 if is_clipped_at_black else 0.05)
    assert np.ptp(bias) < 0.08


def test_highlights_stay_clipped_wherever_the_sensor_saturates():
    noisy = sensor.exposed(sensor.mosaic(FACE), 300).clip(0, 9000)
    assert (noisy == 9000).mean() > 0.03
    assert (denoised(noisy)[noisy == 9000] == 9000).all()


def test_hot_pixels_go_and_stars_as_sharp_stay():
    y, x = np.indices((128, 128))
    stars = [(20, 30), (51, 90), (100, 41)]
    clean = 1000 + sum(3000 * np.exp(-((y - a) ** 2 + (x - b) ** 2) / 0.7) for a, b in stars)
    noisy, hot = np.random.default_rng(0).normal(clean, 10), ([30, 71, 110], [70, 21, 101])
    noisy[hot] += 3000
    result = denoised(noisy)
    assert_allclose(result[hot], 1000, atol=30)
    assert_allclose(result[*np.transpose(stars)], 4000, atol=60)


def test_grey_and_colour_are_set_apart():
    noisy, blocks = np.random.default_rng(0).normal(1000, 10, (96, 96)), sites.Blocks(BAYER)

    def left(**request):
        """The shares of the noise that remain in the grey and in the colour of the blocks."""
        new, old = (
            blocks.means(sites.split(frame - 1000, BAYER))
            for frame in (denoised(noisy, sigma=10, **request), noisy)
        )
        return rms(blocks.grey(new)) / rms(blocks.grey(old)), rms(new[0] - new[2]) / rms(
            old[0] - old[2]
        )

    assert max(left()) < 0.15
    assert_allclose(left(strength=0, colour_strength=1), (1, 0), atol=0.15)
    assert_allclose(left(colour_strength=0), (0, 1), atol=0.15)
    assert_allclose(left(keep_grain=0.5), (0.5, 0), atol=0.15)


def test_the_greens_are_found_if_the_pattern_is_upside_down():
    noisy = sensor.exposed(sensor.mosaic(FACE), 300)
    assert_array_equal(denoised(noisy, "GBRG"), denoised(noisy, BAYER))


def test_each_colour_may_have_its_own_gain():
    light = np.linspace(50, 2000, 384) * np.ones((384, 1))
    gains = np.array([1, 1, 2])[sensor.colours(BAYER, light.shape)]
    frame = gains * np.random.default_rng(0).poisson(light)
    noise = measure_mosaic(sites.split(frame, BAYER), BAYER, "CYX")
    assert isinstance(noise, PoissonGaussian)
    assert_allclose(np.sqrt(noise.variance(1000) / 1000).ravel(), [1, 1, 1, 2**0.5], rtol=0.08)


def test_fine_texture_is_not_measured_as_noise():
    clean = sensor.mosaic(np.dstack([data.gravel()[:192, :192]] * 3))
    noise = measure_mosaic(sites.split(sensor.exposed(clean, 300), BAYER), BAYER, "CYX")
    level = np.median(clean)
    assert_allclose(
        np.sqrt(noise.variance(level) / sensor.noise(300).variance(level)), 1, atol=0.25
    )


def test_a_saved_measurement_gives_the_same_result():
    noisy = sensor.exposed(sensor.mosaic(FACE), 300)
    record = measure_mosaic(sites.split(noisy, BAYER), BAYER, "CYX").to_record()
    assert_array_equal(denoised(noisy, noise=NoiseModel.from_record(record)), denoised(noisy))


def test_error_bars_hold_the_truth_about_as_often_as_they_say():
    clean = sensor.mosaic(FACE)
    mean, std, _ = solved(sensor.exposed(clean, 300), with_std=True)
    assert 0.91 < np.mean(np.abs(sites.join(mean) - clean) < 1.96 * sites.join(std)) < 0.985


def test_frames_tiles_and_holes(monkeypatch):
    clean = sensor.mosaic(FACE)
    noisy = np.stack([sensor.exposed(clean, n) for n in (100, 1000)]).clip(0, WHITE - 1.0)
    noisy[0, 50:60, 50:60] = np.nan
    whole = denoised(noisy)
    assert_array_equal(np.isnan(whole), np.isnan(noisy))
    assert_array_equal(whole[1], denoised(noisy[1]))
    monkeypatch.setattr(mosaic, "_SIDE", 72)
    tiled = denoised(noisy[1])
    assert_array_equal(tiled, denoised(noisy[1], workers=2))
    assert rms(tiled - clean) < 1.03 * rms(whole[1] - clean)
