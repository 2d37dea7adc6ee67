"""`fit` on noisy examples."""

import numpy as np
import pytest
from glyphs import gain, noisy, page
from PIL import Image
from skimage import data

import gpdenoise
from gpdenoise.api.examples import as_pieces
from gpdenoise.cli.fit import fit as command
from gpdenoise.engine.progress import unreported
from gpdenoise.fitting.noisiness import are_noisy
from gpdenoise.fitting.pooling import pooled
from gpdenoise.fitting.risk import judge
from gpdenoise.noise import Gaussian, PoissonGaussian

PAGES = [page(seed, (12, 12)) for seed in range(6)]
NOISY = [noisy(clean, 40, seed) for seed, clean in enumerate(PAGES)]
PHOTOS = [data.camera()[top : top + 192, 160:352].astype(float) for top in (40, 240)]
FAST = gpdenoise.load_model("fast")
# How each is made noisy, and what `denoise` is told.
NOISES = {
    "gaussian": (lambda x, seed: noisy(x, 40, seed), Gaussian(40)),
    "clipped": (lambda x, seed: noisy(x, 40, seed).clip(0, 255).round(), Gaussian(40)),
    "poisson": (PoissonGaussian(12).draw, PoissonGaussian(12)),
}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("gpdenoise.fitting.noisy._EFFORT", 0.1)
    monkeypatch.setattr("gpdenoise.fitting.classes._LEAST_FOREIGN", 100_000)


def pieces_of(images, noise=None):
    return as_pieces(images, np.random.default_rng(0), noise=noise)


@pytest.mark.parametrize(
    ("sigma", "given", "expected"),
    [(0, None, False), (2, None, False), (10, None, True), (10, 30, False), (30, 30, True)],
)
def test_noisy_examples_are_told_from_clean_ones(sigma, given, expected):
    images = [noisy(photo, sigma, seed) for seed, photo in enumerate(PHOTOS)]
    assert are_noisy(pieces_of(images), given and Gaussian(given)) is expected


@pytest.mark.parametrize("kind", NOISES)
def test_repeats_clean_the_examples_far_better_than_the_base(kind):
    draw, noise = NOISES[kind]
    images = [draw(clean, seed) for seed, clean in enumerate(PAGES)]
    found = pooled(pieces_of(images, noise), FAST, np.random.default_rng(0), 1, unreported)
    base = [gpdenoise.denoise(image, noise=noise, model=FAST) for image in images]
    assert gain(np.array(PAGES), np.array(base), np.array([piece.grey for piece in found])) > 3


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("clean", [PHOTOS * 3, PAGES * 2], ids=["photos", "print"])
def test_the_gain_is_found_without_the_truth(kind, clean):
    draw, noise = NOISES[kind]
    better = gpdenoise.load_model("balanced")
    images = [draw(x, seed) for seed, x in enumerate(clean)]
    results = (
        np.array([gpdenoise.denoise(image, noise=noise, model=model) for image in images])
        for model in (FAST, better)
    )
    true_gain = gain(np.array(clean), *results)
    verdict = judge(FAST, better, pieces_of(images, noise), np.random.default_rng(0), 1, unreported)
    assert true_gain > 0.4
    assert verdict.gain == pytest.approx(true_gain, abs=0.25 if kind == "clipped" else 0.2, rel=0.1)


def test_the_command_learns_from_a_folder_of_noisy_pages(tmp_path, capsys):
    (tmp_path / "noisy").mkdir()
    for number, image in enumerate(NOISY):
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(tmp_path / f"noisy/{number}.png")
    arguments = tmp_path / "noisy", "-o", tmp_path / "mine.gpd", "--sigma", 40, "--report"
    assert command.main([*map(str, arguments), "--base", "fast"], standalone_mode=False) == 0
    assert "The examples are noisy" in capsys.readouterr().err
    assert "PSNR" not in next(tmp_path.glob("*.html")).read_text("utf-8")
    clean = page(99, (12, 12))
    image = noisy(clean, 40, 99).clip(0, 255)
    base, fitted = (gpdenoise.posterior(image, 40, model=m) for m in (FAST, tmp_path / "mine.gpd"))
    assert gain(clean, base.mean, fitted.mean) > 3
    assert np.mean(abs(fitted.mean - clean) < 1.96 * fitted.std) > 0.9


def test_one_film_is_enough():
    model = gpdenoise.fit([np.array(NOISY)], sigma=40, base="fast")
    clean = page(99, (12, 12))
    base, fitted = (gpdenoise.denoise(noisy(clean, 40, 99), 40, model=m) for m in (FAST, model))
    assert gain(clean, base, fitted) > 3


def test_one_noisy_photo_gives_the_base_back():
    assert gpdenoise.fit([noisy(data.camera()[:256, 128:384], 25)], base="fast") is FAST
