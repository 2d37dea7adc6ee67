"""The verdict agrees with the truth, and its advice is the step that helps."""

import re

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter
from skimage import data
from test_report import text_of, verdict

from gpdenoise import denoise
from gpdenoise.api.denoising import Request
from gpdenoise.noise import Correlated, Gaussian, PoissonGaussian, Rician
from gpdenoise.report import evidence
from gpdenoise.report.excerpts import Crop
from gpdenoise.report.verdict import checks_of

PHOTO = data.camera()[60:220, 160:320] * 0.8 + 25
COLOUR = data.astronaut()[30:190, 130:290] * 0.8 + 25
SMOOTH = gaussian_filter(PHOTO, 8)
GRAINY = Correlated(abs(np.fft.fft2(np.full((2, 2), 5.0), (64, 64))) ** 2)


def normal(seed, shape=PHOTO.shape):
    return np.random.default_rng(seed).standard_normal(shape)


def faults(before, after):
    """The first words of each. The checks are given no noise model."""
    found = evidence.weigh([Crop("", np.s_[:, :], *np.atleast_3d(before, after), None, None)])
    return [check.fault[:12] for check in checks_of(found, None, Request()) if check.fault]


@pytest.mark.parametrize("clean", [PHOTO, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "noise",
    [Gaussian(5), Gaussian(30), PoissonGaussian(3), Rician(15), GRAINY],
    ids=lambda n: n.kind,
)
def test_good_results_pass_and_weak_ones_do_not(noise, clean):
    noisy = noise.draw(clean, 0)
    good, weak = (denoise(noisy, noise=noise, strength=s, model="fast") for s in (1, 0.5))
    assert np.std(weak - clean) > 1.15 * np.std(good - clean)
    assert faults(noisy, good) == faults(1e-9 * noisy - 1, 1e-9 * good.astype(float) - 1) == []
    assert faults(noisy, weak)[0] in ("Much of the ", "Some noise w")


def test_a_blur_is_flagged():
    noisy = PHOTO + 8 * normal(0)
    assert "Detail went " in faults(noisy, gaussian_filter(noisy, 2))


def test_noise_that_became_fibres_is_flagged():
    noise = 30 * normal(0)
    assert faults(SMOOTH + noise, SMOOTH + gaussian_filter(noise, (0.7, 1.5))) == ["Some noise w"]
    assert faults(100 + noise, 100 + 0.2 * gaussian_filter(noise, (0.7, 1.5))) == ["Some noise w"]


def test_specks_are_flagged_but_stars_are_not():
    noise = 10 * normal(0)
    assert faults(SMOOTH + noise, SMOOTH + noise * (noise < -30)) == ["Peaks of the"]
    sky = SMOOTH + gaussian_filter(600.0 * (normal(1) > 2.9), 0.9)
    assert faults(sky + noise, sky) == []


def test_erased_grains_are_flagged():
    grains = 100 * gaussian_filter(normal(1), 1)
    assert faults(SMOOTH + grains + 5 * normal(0), SMOOTH) == ["What was rem"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (("--strength", "0.4"), "--strength"),
        (("--strength", "2.5"), "--strength"),
        (("--keep-grain", "0.6"), "--keep-grain"),
        (("--sigma", "6"), "--sigma"),
        (("--sigma", "1"), "--sigma"),
        (("--sigma", "40"), "--sigma"),
    ],
)
def test_the_advice_undoes_a_wrong_setting(options, advice, run):
    np.save("a.npy", PHOTO + 15 * normal(0))
    run("a.npy", "--report", *options, "-o", "bad.npy")
    run("a.npy", "--report", "-o", "good.npy")
    assert verdict("bad.npy.html") in ("doubt", "unchanged")
    assert set(re.findall(r"(?:[Ll]eave out|[Tt]ry) (--[\w-]+)", text_of("bad.npy.html"))) == {
        advice
    }
    assert verdict("good.npy.html") == "good"
    assert np.std(np.load("good.npy") - PHOTO) < 0.9 * np.std(np.load("bad.npy") - PHOTO)


def test_the_strength_that_a_page_advises_is_not_itself_doubted(run):
    np.save("a.npy", SMOOTH + 15 * normal(0))
    run("a.npy", "--report", "--strength", "1.5")
    assert verdict("a.denoised.npy.html") == "good"


def test_outliers_and_sentinels_do_not_sway_the_verdict(run):
    image = np.where(normal(1) > 3.4, 9000, PHOTO + 15 * normal(0))
    image[:20] = -3.4e38
    np.save("a.npy", image)
    run("a.npy", "--report")
    assert verdict("a.denoised.npy.html") == "good"
    assert "e+38" not in text_of("a.denoised.npy.html")


@pytest.mark.parametrize(("pattern", "repeats"), [(0, False), (8, True)])
def test_a_film_gets_a_trace_and_what_repeats_is_flagged(pattern, repeats, run):
    film = np.tile(SMOOTH[:48, :56], (12, 1, 1))
    film[6:, 20:28, 30:38] += 80
    film += 10 * normal(0, film.shape) + pattern * normal(1, film.shape[1:])
    tifffile.imwrite("a.tif", film.astype(np.float32), metadata={"axes": "TYX"})
    run("a.tif", "--report", "--sigma", "12", "--across", "none")
    page = text_of("a.denoised.tif.html")
    assert ("repeats from plane to plane" in page) == repeats
    x, y = map(int, re.search(r"pixel at x = (\d+), y = (\d+)", page).groups())
    chart = page[page.index('id="trace"') :]
    dots = np.array(re.findall(r'cy="([\d.]+)"', chart), float)
    line = np.array(re.findall(r",([\d.]+)", re.search(r'points="(.*?)"', chart)[1]), float)
    assert (20 <= y < 28, 30 <= x < 38) == (True, True)
    assert np.corrcoef(dots, film[:, y, x])[0, 1] < -0.999
    assert np.corrcoef(line, tifffile.imread("a.denoised.tif")[:, y, x])[0, 1] < -0.999


@pytest.mark.parametrize(("strength", "outcome"), [("1", "good"), ("0.3", "doubt")])
def test_texture_that_every_frame_shares_is_not_taken_for_noise(strength, outcome, run):
    scene = SMOOTH[:64, :64] + 10 * normal(1, (64, 64))
    np.save("a.npy", scene + 10 * normal(0, (24, 64, 64)))
    run("a.npy", "--axes", "TYX", "--report", "--strength", strength)
    assert (np.std(np.load("a.denoised.npy") - scene) < 4) == (outcome == "good")
    assert (verdict("a.denoised.npy.html") == "good") == (outcome == "good")
