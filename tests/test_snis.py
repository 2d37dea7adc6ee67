"""SNIS and its kernels, against the definitions."""

from dataclasses import replace

import numpy as np
import pytest
from glyphs import gain, noisy, page
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm, poisson

import gpdenoise
from gpdenoise.fitting.bank import BankPlan
from gpdenoise.fitting.pieces import Piece
from gpdenoise.noise import PoissonGaussian
from gpdenoise.steps import Observed
from gpdenoise.steps.snis import weights as snis_weights
from gpdenoise.steps.snis.bank import OUT_OF_REACH, SHORTLIST, encode, padded, shortlist
from gpdenoise.steps.snis.sampling import Snis

PAGES = [page(seed) for seed in range(5)]


@pytest.fixture(scope="module")
def owned():
    rng = np.random.default_rng(0)
    pieces = [Piece(noisy(x, 2, i)[None], i) for i, x in enumerate(PAGES)]
    return BankPlan(cluster_members=1500).fit(pieces, rng)


def patches(plane, positions, size):
    windows = sliding_window_view(plane.astype(np.float64), (size, size))
    return windows[np.divmod(positions, plane.shape[1])].reshape(*positions.shape, -1)


@pytest.mark.parametrize("size", [3, 9, 16])
@pytest.mark.parametrize("likelihood", ["gaussian", "shifted", "poisson"])
def test_the_estimate_is_the_posterior_mean_of_a_known_prior(size, likelihood):
    rng, n = np.random.default_rng(0), size**2
    # The prior is even on the mosaic's patches, which are close enough to share the weight.
    mosaic = rng.normal(4, 1 / size, (size + 4, size + 6)).clip(0.1).astype(np.float32)
    atoms = (np.arange(5)[:, None] * mosaic.shape[1] + np.arange(7)).ravel().astype(np.int32)
    plane = rng.poisson(4, (size + 1, size + 2)).astype(np.float32)
    corners, candidates = np.int32([0, plane.shape[1] + 2]), np.tile(atoms, (2, 1))
    x, y = patches(mosaic, atoms, size), patches(plane, corners, size)[:, None]
    inputs = padded(plane), corners, padded(mosaic)
    if likelihood == "poisson":
        log_p = poisson.logpmf(y, 1.5 * x).sum(axis=2)
        logs = padded(np.log(mosaic))
        costs = snis_weights.poisson_costs(*inputs, logs, 1.5, candidates, size)
    elif likelihood == "gaussian":
        log_p = norm.logpdf(y, x).sum(axis=2)
        costs = snis_weights.gaussian_costs(*inputs, candidates, size, 0.0)
    else:
        log_p = multivariate_normal(cov=np.eye(n) + 1 / n).logpdf(y - x)
        costs = snis_weights.gaussian_costs(*inputs, candidates, size, 0.5)
    weights, exact = snis_weights.importance_weights(costs), softmax(log_p, axis=1)
    means, variances = snis_weights.weighted_patches(padded(mosaic), candidates, weights, size)
    assert exact.max() < 0.99
    assert_allclose(weights, exact, atol=2e-4)
    assert_allclose(means, exact @ x, atol=1e-3)
    assert_allclose(variances, (exact @ x**2 - (exact @ x) ** 2).mean(axis=1), atol=1e-3)


def test_weights_survive_huge_costs_and_small_ones_are_zeroed():
    weights = snis_weights.importance_weights(np.float32([[1e5, 1e5 + 1, 1e5 + 20, 1e30]]))
    assert_allclose(weights, [[*softmax([1, 0]), 0, 0]], rtol=1e-6)


def test_a_patch_is_assigned_by_its_likelihood_with_the_noise_added(owned):
    bank, rng = owned.bank, np.random.default_rng(0)
    codes = encode(bank.pixels, bank.index.positions[::9, 0].copy(), bank.basis)
    codes += rng.normal(0, 0.5, codes.shape).astype(np.float32)
    length = bank.clusters.means.shape[1]
    log_p = [
        multivariate_normal(mean, covariance + 0.25 * np.eye(length)).logpdf(codes[:, :length])
        for mean, covariance in zip(bank.clusters.means, bank.clusters.covariances, strict=True)
    ]
    assert_array_equal(bank.assign(codes, 0.25), np.argmax(log_p, axis=0))
    assert (bank.assign(codes) != bank.assign(codes, 0.25)).any()


def test_the_shortlist_holds_the_nearest_allowed_member_of_each_lane(owned):
    bank, index = owned.bank, owned.without(np.arange(5) == 1)
    codes = np.random.default_rng(0).normal(1, 1, (5, 16)).astype(np.float32)
    labels = np.int32([0, 0, 0, 3, 2])
    members, distances = shortlist(index, codes, labels)
    for code, label, chosen, found in zip(codes, labels, members, distances, strict=True):
        blocks = slice(*index.first_blocks[label : label + 2])
        positions = index.positions[blocks]
        exact = np.square(patches(bank.pixels, positions, bank.size) @ bank.basis - code).sum(2)
        is_member = (bank.labels.ravel()[positions] == label + 1) & (index.handicaps[blocks] == 0)
        exact[~is_member | (owned.owners[blocks] == 1)] = OUT_OF_REACH
        assert_allclose(found, exact.min(axis=0), rtol=1e-3)
        assert_allclose(exact.ravel()[chosen - blocks.start * SHORTLIST], found, rtol=1e-3)


def test_with_every_example_barred_the_guide_comes_back(owned):
    planes = np.float32(noisy(PAGES[0])[None, :32, :32] / 40)
    guide, index = np.full_like(planes, 3), owned.without(np.ones(5, bool))
    assert_allclose(Snis(owned.bank).estimate(Observed.white(planes), [guide], index), 3, rtol=1e-4)


def test_a_bank_whose_patches_would_overrun_is_refused(owned):
    labels = owned.bank.labels.copy()
    labels[-1, -1] = 1
    with pytest.raises(ValueError, match="do not fit"):
        replace(owned.bank, labels=labels)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (257, 0), (1e-6, 0), (0.6, 500)])
def test_snis_alone_beats_bm3d_in_any_units(scale, offset):
    clean = page(9, (4, 4))
    image, clean = noisy(clean) * scale + offset, clean * scale + offset
    result = gpdenoise.estimators.snis(image, 40 * scale, model=PAGES)
    assert gain(clean, gpdenoise.estimators.bm3d(image, 40 * scale), result) > 5


@pytest.mark.parametrize("colours", [(), (3,)])
def test_snis_alone_beats_a_generic_model_on_few_photons(colours):
    clean = np.multiply.outer(page(9, (4, 4)) / 60, np.ones(colours))
    counts, noise = np.random.default_rng(0).poisson(clean), PoissonGaussian()
    result = gpdenoise.estimators.snis(counts, model=PAGES, noise=noise)
    assert gain(clean, gpdenoise.denoise(counts, noise=noise, model="fast"), result) > 3


def test_snis_needs_examples():
    with pytest.raises(ValueError, match="model holds no examples"):
        gpdenoise.estimators.snis(PAGES[0], 40, model="fast")
