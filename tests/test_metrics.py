import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

from gpdenoise.metrics import fsim, psnr, ssim

CROP = data.camera()[100:201, 150:277]


def noisy(image):
    return np.clip(image + np.random.default_rng(0).normal(0, 25, image.shape), 0, 255)


def test_psnr_does_not_wrap_unsigned_values():
    black, grey = np.zeros((4, 4), np.uint8), np.full((4, 4), 51, np.uint8)
    assert psnr(black, grey, data_range=255) == pytest.approx(20 * np.log10(5))


def test_ssim_matches_the_papers_formula():
    x, y = CROP.astype(float), noisy(CROP)

    def mean(a):
        return gaussian_filter(a, 1.5, radius=5)[5:-5, 5:-5]

    mx, my = mean(x), mean(y)
    covariance, variances = mean(x * y) - mx * my, mean(x * x + y * y) - mx**2 - my**2
    luminance = (2 * mx * my + 2.55**2) / (mx**2 + my**2 + 2.55**2)
    structure = (2 * covariance + 7.65**2) / (variances + 7.65**2)
    assert ssim(x, y, data_range=255) == pytest.approx(np.mean(luminance * structure))


# The expected values are those of an independent implementation, piq.fsim.
@pytest.mark.parametrize(
    ("image", "expected"), [(CROP, 0.71119), (data.camera(), 0.81216), (data.astronaut(), 0.90459)]
)
def test_fsim_matches_another_implementation(image, expected):
    assert fsim(image, noisy(image), data_range=255) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("image", [CROP, np.zeros((16, 16, 3))])
@pytest.mark.parametrize(("metric", "best"), [(psnr, np.inf), (ssim, 1), (fsim, 1)])
def test_equal_images_get_the_best_score(metric, best, image):
    assert metric(image, image, data_range=255) == pytest.approx(best)


@pytest.mark.parametrize("metric", [psnr, ssim, fsim])
def test_scores_do_not_depend_on_units(metric):
    expected = metric(CROP, noisy(CROP), data_range=255)
    assert metric(CROP / 255, noisy(CROP) / 255, data_range=1) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [psnr, ssim, fsim])
def test_bad_arguments_are_named(metric):
    with pytest.raises(ValueError, match="of one shape"):
        metric(CROP, CROP.T, data_range=255)
    with pytest.raises(ValueError, match="data_range is 0"):
        metric(CROP, CROP, data_range=0)


@pytest.mark.parametrize("metric", [ssim, fsim])
def test_stacks_are_refused(metric):
    with pytest.raises(ValueError, match=r"give grey \(Y, X\) or RGB"):
        metric(np.ones((12, 12, 12)), np.ones((12, 12, 12)), data_range=1)
