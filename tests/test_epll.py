import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fft import dct
from scipy.linalg import null_space

from gpdenoise.steps import Observed
from gpdenoise.steps.epll import Epll, PatchFilter, PatchPrior

BETAS = np.array([1, 4, 8], np.float32)


@pytest.fixture(scope="module")
def prior():
    """Three shapes on the DCT basis: smooth every way, smooth down, and smooth across."""
    basis = np.kron(*[dct(np.eye(8), axis=0, norm="ortho")] * 2)[1:]
    fy, fx = np.divmod(np.arange(1, 64), 8)
    spectra = 20 / np.array([fy + fx, 4 * fy + fx, fy + 4 * fx]) ** 3
    order = np.argsort(-spectra, axis=1)
    return PatchPrior(
        axes=basis[order[:, :16]].astype(np.float16),
        variances=np.take_along_axis(spectra, order[:, :17], 1).astype(np.float32),
        scales=np.append(0.01 * 3.0 ** np.arange(15), 1e12).astype(np.float32),
        log_weights=np.log(np.random.default_rng(0).dirichlet(np.ones(48))).reshape(3, 16),
    )


def naive_components(prior, rows, noise_var):
    """Each component's −2 log p of each row, and its Wiener gain, over patches of zero mean."""
    Z = null_space(np.ones((1, 64)))
    costs, gains, x = [], [], rows @ Z
    parts = zip(prior.axes, prior.variances.astype(float), prior.log_weights, strict=True)
    for axes, variances, log_weights in parts:
        U = Z.T @ np.linalg.qr(axes.T.astype(float)).Q
        shape = U * (variances[:-1] - variances[-1]) @ U.T + variances[-1] * np.eye(63)
        for scale, log_weight in zip(prior.scales.astype(float), log_weights, strict=True):
            noisy = scale * shape + noise_var * np.eye(63)
            distances = (x * np.linalg.solve(noisy, x.T).T).sum(axis=1)
            costs.append(distances + np.linalg.slogdet(noisy).logabsdet - 2 * log_weight)
            gains.append(Z @ np.linalg.solve(noisy, scale * shape) @ Z.T)
    return np.transpose(costs), np.array(gains)


def scene(channels=1, contrast=6.0):
    y, x = np.mgrid[:24, :48]
    clean = np.stack([contrast * ((x + c * y > 20) + np.sin(y / 4)) for c in range(channels)])
    noise = np.random.default_rng(1).standard_normal(clean.shape)
    return clean, (clean + noise).astype(np.float32)


@pytest.mark.parametrize("noise_var", [1.0, 1 / 32])
def test_patch_filter_matches_the_definition(prior, noise_var):
    patches = sliding_window_view(scene()[1][0], (8, 8)).reshape(-1, 64)
    rows = patches - patches.mean(axis=1, keepdims=True)
    rows *= np.geomspace(0.01, 30, len(rows), dtype=np.float32)[:, None]
    patch_filter = PatchFilter(prior, noise_var)
    labels = patch_filter.classify(rows)
    costs, gains = naive_components(prior, rows, noise_var)
    assert len(set(labels)) > 10
    assert_allclose(costs[np.arange(len(rows)), labels], costs.min(axis=1), atol=0.05)
    expected = np.einsum("nij,nj->ni", gains[labels], rows)
    assert_allclose(rows - patch_filter.noise(rows, labels), expected, atol=2e-3)
    assert_allclose(patch_filter.kept_noise, 1 + (gains**2).sum(axis=(1, 2)), rtol=1e-3)


def test_a_round_over_every_patch_matches_the_definition(prior):
    noisy = scene()[1]
    patches = sliding_window_view(noisy[0].astype(float), (8, 8))
    rows = patches.reshape(-1, 64)
    costs, gains = naive_components(prior, rows, 1 / 2)
    profile = np.exp(-((np.arange(8) - 3.5) ** 2) / 8)
    sums, weights = np.zeros((2, 24, 48))
    chosen = gains[costs.argmin(axis=1)]
    for (y, x), row, gain in zip(np.ndindex(patches.shape[:2]), rows, chosen, strict=True):
        weight = np.outer(profile, profile) / (1 + (gain**2).sum()) ** 0.25
        sums[y : y + 8, x : x + 8] += weight * (gain @ row + row.mean()).reshape(8, 8)
        weights[y : y + 8, x : x + 8] += weight
    found = Epll(prior, np.array([2], np.float32), period=1)(Observed.white(noisy))
    assert_allclose(found, (noisy + 2 * sums / weights) / 3, atol=5e-3)


@pytest.mark.parametrize("period", [2, 3, 8, 12, 24])
def test_every_lattice_removes_noise(prior, period):
    clean, noisy = scene(3)
    found = Epll(prior, BETAS, period)(Observed.white(noisy))
    assert found.dtype == np.float32
    assert np.mean((found - clean) ** 2) < 0.5


def test_the_result_repeats_and_ignores_offset(prior):
    epll, noisy = Epll(prior, BETAS), scene()[1]
    found = epll(Observed.white(noisy))
    assert_array_equal(epll(Observed.white(noisy)), found)
    assert np.abs(epll(Observed.white(noisy + 500)) - 500 - found).mean() < 1e-3


def test_a_constant_is_kept(prior):
    assert_allclose(Epll(prior, BETAS)(Observed.white(np.full((1, 24, 24), 7, np.float32))), 7)


def test_extreme_contrast_is_kept(prior):
    clean, noisy = scene(contrast=1e5)
    assert np.abs(Epll(prior, BETAS)(Observed.white(noisy)) - clean).max() < 6


def test_settings_that_cannot_run_are_refused(prior):
    with pytest.raises(ValueError, match="divisor of 24"):
        Epll(prior, BETAS, period=5)
    with pytest.raises(ValueError, match="do not fit"):
        PatchPrior(prior.axes[:, :8], prior.variances, prior.scales, prior.log_weights)
