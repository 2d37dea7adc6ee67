"""With nothing set, noise that follows no simple law is removed, and the picture is kept."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

from gpdenoise import cells, denoise, estimate_noise, load_model, posterior
from gpdenoise.noise import NoiseModel
from gpdenoise.noise.two_tone import overstatement
from training.camera import photograph

GREY = data.astronaut()[:384, 64:448].reshape(192, 2, 192, 6).mean((1, 3))
COLOUR = ndimage.zoom(data.astronaut()[40:136, 170:266] / 1, (2, 2, 1)).clip(0, 255)
Y, X = np.indices(GREY.shape) / len(GREY) - 0.5
MODELS = pytest.mark.parametrize("model", ["fast", "balanced"])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def gain(clean, noisy, result):
    return 20 * np.log10(rms(noisy - clean) / rms(result - clean))


def spots(rng, count=25, width=2.0):
    points = np.zeros(GREY.shape)
    points[tuple(rng.integers(8, len(GREY) - 8, (2, count)))] = 2 * np.pi * width**2
    return ndimage.gaussian_filter(points, width)


def nuclei(rng):
    bodies = ndimage.gaussian_filter(rng.normal(size=GREY.shape), 9)
    return ndimage.gaussian_filter(1.0 * (bodies > bodies.std()), 2)


def spots_on_a_ground(rng):
    clean = 30 + 100 * spots(rng)
    return clean, rng.poisson(clean)


def uneven_pulses(rng):
    clean = 0.05 + 2 * nuclei(rng)
    return clean, rng.gamma(2 * rng.poisson(clean)) / 2


def dim_with_an_offset(rng):
    clean = 100 + 12 * nuclei(rng)
    return clean, (100 + 4 * rng.poisson((clean - 100) / 4) + rng.normal(0, 0.8, Y.shape)).round()


def averaged_along_rows(rng):
    return GREY, GREY + ndimage.uniform_filter1d(rng.normal(0, 40, GREY.shape), 5)


def saturated(rng):
    light = ndimage.gaussian_filter(GREY, 1.5)
    top = np.quantile(light, 0.75)
    return light.clip(0, top), rng.normal(light, 25).clip(0, top)


def vignetted(rng):
    return GREY, rng.normal(GREY, 24 - 36 * (X**2 + Y**2))


def between_quiet_bars(rng):
    inside = abs(Y) < 0.3
    clean = np.where(inside, GREY, 16)
    return clean, rng.normal(clean, np.where(inside, 15, 0.6))


def in_rows(rng):
    return GREY, rng.normal(GREY, 8) + rng.normal(0, 8, (len(GREY), 1))


def in_columns(rng):
    return GREY, rng.normal(GREY, 8) + rng.normal(0, 8, len(GREY))


def film_grain(rng):
    grain = ndimage.gaussian_filter(rng.normal(size=GREY.shape), 0.8)
    clean = ndimage.gaussian_filter(GREY, 1)
    return clean, clean + grain / grain.std() * (4 + clean / 16)


def from_a_camera(rng):
    pair = photograph(COLOUR.transpose(2, 0, 1), rng)
    return tuple(picture.transpose(1, 2, 0) for picture in pair)


LEAST_GAINS = {  # in dB
    spots_on_a_ground: 13,
    uneven_pulses: 13,
    dim_with_an_offset: 13,
    averaged_along_rows: 4,
    saturated: 10,
    vignetted: 7,
    between_quiet_bars: 5,
    in_rows: 5,
    in_columns: 5,
    film_grain: 5,
    from_a_camera: 2,
}


@MODELS
@pytest.mark.parametrize("kind", LEAST_GAINS)
def test_it_is_removed_and_the_error_bars_hold(kind, model):
    clean, noisy = kind(np.random.default_rng(0))
    result, std, _ = posterior(noisy, model=model)
    assert gain(clean, noisy, result) > LEAST_GAINS[kind] - (model == "fast")
    assert 0.9 < np.mean(abs(result - clean) <= 1.96 * std) < 0.995  # one picture varies


@MODELS
def test_a_dim_ground_gets_no_black_specks(model):
    clean, noisy = dim_with_an_offset(np.random.default_rng(1))
    ground = ndimage.maximum_filter(clean, 7) < 100.01
    assert abs(denoise(noisy, model=model) - clean)[ground].max() < 0.8  # the read noise


@MODELS
def test_shadows_and_highlights_both_gain_in_a_linear_picture(model):
    clean = (GREY / 128 + 0.1) * np.where(X < 0, 0.001, 8)
    sigma = np.sqrt(clean * 2e-5) + 0.02 * clean
    noisy = np.random.default_rng(0).normal(clean, sigma)
    result = denoise(noisy, model=model)
    assert gain(*(x[X < -0.05] for x in (clean, noisy, result))) > 3
    assert gain(*(x[X > 0.05] for x in (clean, noisy, result))) > 0


@pytest.mark.parametrize("kind", [in_rows, in_columns])
def test_banding_goes(kind):
    clean, noisy = kind(np.random.default_rng(0))
    axis = int(kind is in_rows)
    before, after = (np.diff((x - clean).mean(axis)).std() for x in (noisy, denoise(noisy)))
    assert after < 0.2 * before


@pytest.mark.parametrize("period", [3.3, 4, 9])
def test_stripes_in_the_scene_stay(period):
    stripes = 10 * np.sin(2 * np.pi / period * np.arange(len(GREY)))[:, None]
    noisy = np.random.default_rng(0).normal(GREY + stripes, 8)
    assert np.mean((denoise(noisy) - GREY) * stripes) > 0.8 * np.mean(stripes**2)


@MODELS
@pytest.mark.parametrize("grain", [0, 0.7])
@pytest.mark.parametrize("square", [2, 3])
def test_a_code_with_no_flat_ground_is_not_taken_for_noise(square, grain, model):
    rng = np.random.default_rng(0)
    clean = 25 + 200.0 * rng.integers(2, size=(60, 60)).repeat(square, 0).repeat(square, 1)
    noise = ndimage.gaussian_filter(rng.normal(size=clean.shape), grain)
    noisy = clean + 10 * noise / noise.std()
    assert gain(clean, noisy, denoise(noisy, model=model)) > -0.5


def test_noise_is_not_taken_for_print_even_if_it_has_two_tones():
    rng = np.random.default_rng(0)
    grain = ndimage.gaussian_filter(rng.normal(size=Y.shape), 1)
    for noise in (grain, rng.binomial(1, 0.3, Y.shape) / 1):
        read = np.full(cells.pooled(noise).shape, np.log(noise.var()))
        assert overstatement(noise, read).mean() < 0.01


def test_a_tone_curve_does_not_darken_a_noisy_photo():
    light = np.random.default_rng(0).normal(0.1, 0.1, (160, 160, 3))
    noisy = 255 * ndimage.gaussian_filter(light, (0.7, 0.7, 0)).clip(0.002) ** (1 / 2.2)
    clean = 255 * 0.1 ** (1 / 2.2)
    assert abs(denoise(noisy, model="fast").mean() - clean) < 0.5 * abs(noisy.mean() - clean)


def test_a_crop_is_treated_as_it_is_in_the_whole():
    _, noisy = from_a_camera(np.random.default_rng(0))
    whole, part = denoise(noisy)[35:150, 50:180], denoise(noisy[35:150, 50:180])
    assert rms(whole - part) < 0.3 * rms(whole - noisy[35:150, 50:180])


@MODELS
def test_no_seam_shows_between_tiles(model):
    rng, shape = np.random.default_rng(0), (200, 800, 3)
    noisy = 128 + ndimage.gaussian_filter(rng.normal(0, 60, shape), (1, 1, 0))
    mean, std, noise = posterior(noisy, model=model)
    seam = load_model(model).tiling_for(noise).tiles(shape[:2])[0].core[1].stop
    assert 0 < seam < shape[1]
    for picture in (mean, std):
        steps = np.sqrt(np.mean(np.diff(picture, axis=1) ** 2, (0, 2)))
        assert steps[seam - 1] < 1.5 * np.median(steps)


def test_a_record_gives_the_same_result_as_measuring_afresh():
    _, noisy = from_a_camera(np.random.default_rng(0))
    record = json.loads(json.dumps(estimate_noise(noisy).scaled(1.2).to_record()))
    assert record["kind"] == "local"
    again = denoise(noisy, noise=NoiseModel.from_record(record), model="fast")
    assert_allclose(again, denoise(noisy, strength=1.2, model="fast"), atol=1e-6)


def test_more_strength_removes_more():
    _, noisy = film_grain(np.random.default_rng(0))
    strengths = (0, 0.1, 0.5, 0.8, 1, 1.3, 2, 3)
    removed = [rms(denoise(noisy, strength=s, model="fast") - noisy) for s in strengths]
    assert_array_equal(removed, np.unique(removed))
    assert removed[0] == 0
    assert removed[1] < 0.15 * removed[4]


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e7)])
def test_units_do_not_matter(scale, offset):
    clean, noisy = film_grain(np.random.default_rng(0))
    again = (denoise(noisy * scale + offset) - offset) / scale
    assert rms(again - denoise(noisy)) < 0.05 * rms(noisy - clean)


@pytest.mark.parametrize("shape", [(4, 4), (9, 22), (16, 13)])
def test_cells_agree_with_plain_means_and_interpolation(shape):
    values = np.random.default_rng(0).normal(size=(2, *shape))
    pooled = cells.pooled(values)
    assert_allclose(pooled[:, 0, 0], values[:, :4, :4].mean((1, 2)))
    plain = ndimage.zoom(pooled, (1, 4, 4), order=1, mode="nearest", grid_mode=True)
    assert_allclose(cells.enlarged(pooled, values.shape), plain[:, : shape[0], : shape[1]])
