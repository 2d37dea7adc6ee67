"""The estimate for aligned examples."""

import numpy as np
from numpy.testing import assert_allclose

from gpdenoise.steps.snis.aligned import posterior_means


def test_the_posterior_is_that_of_the_patches_own_gaussian():
    rng = np.random.default_rng(0)
    like, observed = rng.normal(3, 2, (4, 10, 30)), rng.normal(3, 2, (4, 30))
    found = posterior_means(np.float32(like), np.float32(observed), 0.5)
    for rows, y, mean in zip(like, observed, found, strict=True):
        prior, covariance = rows.mean(0), np.cov(rows.T, bias=True)
        plain = prior + covariance @ np.linalg.solve(covariance + 0.5 * np.eye(30), y - prior)
        assert_allclose(mean, plain, atol=1e-3)
