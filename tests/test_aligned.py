"""The estimate for aligned examples."""

import numpy as np
from glyphs import gain, noisy
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

import gpdenoise
from gpdenoise.steps.snis.aligned import Aligned, posterior_means


def variant(seed):
    """One fine texture, in which three others come and go."""
    textures = gaussian_filter(np.random.default_rng(500).normal(size=(4, 45, 50)), (0, 0.7, 0.7))
    return 128 + 60 * np.tensordot([1, *np.random.default_rng(seed).normal(0, 0.4, 3)], textures, 1)


def test_the_posterior_is_that_of_the_patches_own_gaussian():
    rng = np.random.default_rng(0)
    like, observed = rng.normal(3, 2, (4, 10, 30)), rng.normal(3, 2, (4, 30))
    found = posterior_means(np.float32(like), np.float32(observed), 0.5)
    for rows, y, mean in zip(like, observed, found, strict=True):
        prior, covariance = rows.mean(0), np.cov(rows.T, bias=True)
        plain = prior + covariance @ np.linalg.solve(covariance + 0.5 * np.eye(30), y - prior)
        assert_allclose(mean, plain, atol=1e-3)


def test_fit_uses_the_place_and_other_images_are_safe(tmp_path):
    gpdenoise.fit([variant(seed) for seed in range(1, 21)], sigma=40, base="fast").save(
        tmp_path / "m"
    )
    model = gpdenoise.load_model(tmp_path / "m")
    assert any(isinstance(step, Aligned) for step in model.steps)

    def gain_on(clean):
        return gain(clean, *(gpdenoise.denoise(noisy(clean), 40, model=m) for m in ("fast", model)))

    assert gain_on(variant(99)) > 3
    assert gain_on(variant(99)[9:41, 14:46]) > 3
    assert gain_on(np.tile(variant(99).T, (2, 3))) > -0.3
