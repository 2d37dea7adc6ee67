"""Noise models: drawing them, measuring them, and removing them."""

import json
from pathlib import Path

import numpy as np
import pytest
from command import in_8_bits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import data

from gpdenoise import denoise, estimate_noise, metrics, posterior
from gpdenoise.cli import main
from gpdenoise.noise import Camera, Correlated, Gaussian, NoiseModel, PoissonGaussian, Rician
from training.camera import photograph

GREY = data.camera()[::2, ::2].astype(np.float64)
COLOUR = data.astronaut()[:256, 100:356].astype(np.float64)
PHANTOM = 200 * ndimage.zoom(data.shepp_logan_phantom(), 0.64, order=1) ** 0.5
BLURRED = abs(np.fft.fft2(np.outer([1, 3, 1], [1, 3, 1]), (64, 64))) ** 2
CASES = {
    "gaussian": (GREY, Gaussian(15)),
    "poisson": (GREY, PoissonGaussian(2, 5)),
    "rician": (PHANTOM, Rician(15)),
    "correlated": (GREY, Correlated(BLURRED, 15)),
    "camera": (GREY, Camera([0, 255], [[20, 8]], Correlated(BLURRED).grain)),
}


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def psnr(clean, result):
    return metrics.psnr(clean, result, data_range=255)


@pytest.mark.parametrize(
    ("noise", "mean", "std"),
    [
        (Gaussian(3), 50, 3),
        (PoissonGaussian(2, 4, offset=8), 50, 10),
        (Rician(30), 60.11, 26.22),  # scipy.stats.rice(50 / 30, scale=30)
        (Correlated(BLURRED, 3), 50, 3),
        (Camera([0, 100], [[2, 6]], [[1, 0.8, 0.3, -0.7]]), 50, 4),
    ],
)
def test_drawn_noise_has_the_stated_moments(noise, mean, std):
    noisy = noise.draw(np.full((400, 400), 50), 0)
    assert_allclose([noisy.mean(), noisy.std()], [mean, std], rtol=0.015)


@pytest.mark.parametrize("kind", CASES)
def test_the_kind_and_level_are_measured(kind):
    clean, noise = CASES[kind]
    found = estimate_noise(noise.draw(clean, 0))
    assert found.kind == ("local" if kind in ("correlated", "camera") else kind)
    assert estimate_noise(noise.draw(clean, 0), kind).kind == kind
    assert rms(found.draw(clean, 1) - clean) == pytest.approx(
        rms(noise.draw(clean, 1) - clean), 0.07
    )


@pytest.mark.parametrize("kind", CASES)
def test_error_bars_hold_the_truth_with_nothing_given(kind):
    clean, noise = CASES[kind]
    result = posterior(noise.draw(clean, 0))
    assert 0.9 < np.mean(np.abs(result.mean - clean) <= 1.96 * result.std) < 0.995


@pytest.mark.parametrize("kind", ["poisson", "rician", "correlated", "camera"])
def test_the_measured_kind_beats_white_noise_of_the_same_strength(kind):
    clean, noise = CASES[kind]
    noisy = noise.draw(clean, 0)
    assert psnr(clean, denoise(noisy)) > psnr(clean, denoise(noisy, rms(noisy - clean))) + 0.3


@pytest.mark.parametrize("kind", CASES)
def test_a_model_survives_json(kind):
    clean, noise = CASES[kind]
    again = NoiseModel.from_record(json.loads(json.dumps(noise.to_record())))
    assert again.kind == kind
    assert rms(again.draw(clean, 0) - noise.draw(clean, 0)) < 0.15 * rms(
        noise.draw(clean, 0) - clean
    )


@pytest.mark.parametrize("peak", [1, 4, 20])
def test_few_photons_keep_their_mean(peak):
    light = GREY * peak / 255
    result = denoise(PoissonGaussian().draw(light, 0), model="fast")
    assert result.mean() == pytest.approx(light.mean(), rel=0.015)
    assert rms(result - light) < 0.4 * np.sqrt(light.mean())


def test_the_rician_floor_is_taken_away():
    result = denoise(Rician(20).draw(PHANTOM, 0), model="fast")
    assert result[PHANTOM == 0].mean() < 0.3 * 20  # it was 1.25 sigma


def test_clipping_at_black_and_white_leaves_no_bias():
    steps = np.repeat([8.0, 128, 247], 80) * np.ones((160, 1))
    result = denoise(Gaussian(25).draw(steps, 0).clip(0, 255), model="fast")
    assert_allclose(result.mean(0)[[40, 120, 200]], [8, 128, 247], atol=2.5)


@pytest.mark.parametrize(("sigma", "top"), [(30, np.inf), (20, 255), (50, 255)])
def test_white_noise_on_a_printed_page_is_found(sigma, top):
    page = np.where(data.page()[:, 130:] > 120, 255.0, 0)
    found = estimate_noise(Gaussian(sigma).draw(page, 0).clip(255 - top, top))
    assert (found.kind, found.sigma) == ("gaussian", pytest.approx(sigma, 0.1))


def test_each_channel_has_its_own_level():
    found = estimate_noise(Gaussian(np.array([10, 20, 35])).draw(COLOUR, 0))
    assert_allclose(np.ravel(found.sigma), [10, 20, 35], rtol=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_a_cameras_noise_is_found_and_removed(seed):
    scene = ndimage.zoom(COLOUR[40:168, 60:188], (2, 2, 1)).clip(0, 255).transpose(2, 0, 1)
    clean, noisy = (x.transpose(1, 2, 0) for x in photograph(scene, np.random.default_rng(seed)))
    result = posterior(noisy)
    assert result.noise.kind == "local"
    assert psnr(clean, result.mean) > psnr(clean, noisy) + 1.5
    assert_allclose(result.mean.mean((0, 1)), noisy.mean((0, 1)), atol=0.2)


def test_a_cameras_noise_is_measured_alike_in_any_units():
    noisy = photograph(COLOUR.transpose(2, 0, 1), np.random.default_rng(0))[1].transpose(1, 2, 0)
    found, scaled = estimate_noise(noisy), estimate_noise(noisy * 1e-6 - 3)
    assert_allclose(scaled.std * 1e6, found.std, rtol=0.02)


@pytest.mark.parametrize("name", ["astronaut", "camera", "coffee", "grass", "gravel", "brick"])
def test_texture_is_not_taken_for_noise(name):
    photo = getattr(data, name)()
    assert rms(denoise(photo, model="fast") - photo) < 3


@pytest.mark.parametrize("cell", [5, 21])
def test_drawings_have_no_noise(cell):
    drawing = np.kron(np.random.default_rng(0).integers(0, 4, (12, 12)) * 80, np.ones((cell, cell)))
    assert_array_equal(denoise(drawing, model="fast"), drawing)


def test_the_commands_calibration_serves_another_file(run, capsys):
    noisy = CASES["correlated"][1].draw(GREY, 0).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save("first.png")
    assert main(["noise", "first.png", "--json"]) == 0
    Path("noise.json").write_text(capsys.readouterr().out)
    Image.fromarray(noisy[:40, :40]).save("next.png")
    run("next.png", "--noise", "noise.json")
    expected = denoise(noisy[:40, :40], noise=estimate_noise(noisy), model="fast")
    assert_array_equal(Image.open("next.denoised.png"), in_8_bits(expected, noisy[:40, :40]))


def test_a_calibration_serves_the_same_channels_along_other_axes():
    frame = np.stack([Gaussian(sigma).draw(GREY[:64, :64], 0) for sigma in (5, 20)])
    noise = estimate_noise(frame, axes="CYX")
    stack = denoise(frame[None], noise=noise, axes="TCYX", model="fast")
    assert_array_equal(stack[0], denoise(frame, noise=noise, axes="CYX", model="fast"))


def test_colour_noise_goes_from_a_jpeg_with_subsampled_chroma(tmp_path):
    noisy = Gaussian(12).draw(COLOUR, 0).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(tmp_path / "photo.jpg", quality=92, subsampling=2)
    noisy = np.asarray(Image.open(tmp_path / "photo.jpg"), np.float64)
    before, after = ((x - COLOUR)[10:60, 190:250] @ [1, 0, -1] for x in (noisy, denoise(noisy)))
    assert after.std() < 0.7 * before.std()


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "correlated", "camera"])
def test_grey_stored_as_colour_is_denoised_and_stays_grey(kind):
    noisy = CASES[kind][1].draw(GREY, 0)
    result = denoise(np.dstack([noisy] * 3))
    assert np.ptp(result, axis=2).max() < 0.1
    assert psnr(GREY, result[..., 1]) > psnr(GREY, denoise(noisy)) - 0.5


def test_coarse_colour_noise_leaves_the_hue_of_a_flat_region():
    noise = Camera([0], [[5], [3], [3]], [[1.2, 1, 0.6, -1], *[[2.2, 1.1, -0.5, -1.3]] * 2])
    noisy = noise.draw(np.full((160, 160, 3), [200, 60, 40]), 0)
    assert_allclose(denoise(noisy, noise=noise).mean((0, 1)), noisy.mean((0, 1)), atol=0.1)
