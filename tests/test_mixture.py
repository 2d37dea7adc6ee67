import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from gpdenoise.fitting.mixture import fit_mixture, refine
from gpdenoise.steps.mixture import Mixture

TRUTH = Mixture(
    weights=np.array([0.3, 0.7]),
    means=np.array([[50.0, 0, 0], [54, 3, 0]]),
    covariances=np.array([np.diag([4, 0.1, 0.1]), [[1, 0, 0], [0, 2, 1.8], [0, 1.8, 2]]]),
)


def draw(mixture, count):
    rng = np.random.default_rng(0)
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    samples = [rng.multivariate_normal(mean, cov, int(share * count)) for share, mean, cov in parts]
    return np.concatenate(samples).astype(np.float32)


def naive_log_joint(mixture, samples):
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    return np.transpose(
        [np.log(w) + multivariate_normal(m, c).logpdf(samples) for w, m, c in parts]
    )


def test_log_joint_matches_the_definition():
    samples = draw(TRUTH, 2500)
    assert_allclose(TRUTH.log_joint(samples), naive_log_joint(TRUTH, samples), rtol=1e-4)


@pytest.mark.parametrize("hard", [False, True])
def test_an_iteration_matches_the_definition(hard):
    samples = draw(TRUTH, 500)
    shares = softmax(naive_log_joint(TRUTH, samples), axis=1)
    shares = shares.round() if hard else shares
    found = refine(TRUTH, samples, ridge=0.5, hard=hard)
    assert_allclose(found.weights, shares.mean(axis=0), atol=1e-4)
    for k, share in enumerate(shares.T):
        assert_allclose(found.means[k], np.average(samples, 0, share), atol=1e-3)
        covariance = np.cov(samples.T, aweights=share, bias=True) + 0.5 * np.eye(3)
        assert_allclose(found.covariances[k], covariance, atol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"hard": True}, {"batch": 2000}, {"zero_mean": True}], ids=str
)
def test_fitting_is_about_as_likely_as_the_truth(options):
    means = TRUTH.means * ("zero_mean" not in options)
    truth = Mixture(TRUTH.weights, means, TRUTH.covariances)
    samples = draw(truth, 4000)
    found = fit_mixture(samples, 2, np.random.default_rng(1), ridge=1e-4, iterations=40, **options)
    fitted, best = (logsumexp(naive_log_joint(m, samples), axis=1).mean() for m in (found, truth))
    assert fitted > best - 0.02
    assert found.means.any() == means.any()


@pytest.mark.parametrize("zero_mean", [False, True])
def test_identical_samples_leave_spare_components_harmless(zero_mean):
    samples = np.zeros((20, 4), np.float32)
    found = fit_mixture(samples, 3, np.random.default_rng(0), ridge=0.1, zero_mean=zero_mean)
    assert np.isfinite(found.log_joint(samples)).all()
    assert found.weights.max() == pytest.approx(1)


def test_the_seed_decides_the_fit():
    samples = draw(TRUTH, 300)
    a, b = (fit_mixture(samples, 4, np.random.default_rng(2), ridge=0.1) for _ in range(2))
    assert_array_equal(a.covariances, b.covariances)


def test_too_few_samples_are_refused():
    with pytest.raises(ValueError, match="5 components to 3 samples"):
        fit_mixture(np.ones((3, 2), np.float32), 5, np.random.default_rng(0), ridge=0.1)
