import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chi2

from gpdenoise.steps import Observed
from gpdenoise.steps.lssc import Lssc, Pursuit, update_atoms
from training.dictionary import fit_dictionary, lasso


def centred(rows):
    return (rows - rows.mean(axis=1, keepdims=True)).astype(np.float32)


def unit(rows):
    return centred(rows) / np.linalg.norm(centred(rows), axis=1, keepdims=True)


def random_atoms(count):
    return unit(np.random.default_rng(0).standard_normal((count, 81)))


def sparse_patches(rng, atoms, count, used):
    chosen = atoms[rng.choice(len(atoms), used, replace=False)]
    return rng.normal(0, 12, (count, used)) @ chosen


def naive_pursuit(atoms, Y, confidence):
    """Add the atom that leaves the least residual, until noise can explain the rest."""

    def residual(support):
        chosen = atoms[support].astype(float)
        return np.sum((Y - Y @ np.linalg.pinv(chosen) @ chosen) ** 2)

    support = []
    while residual(support) > chi2.ppf(confidence, 80 * len(Y)):
        support.append(min(range(len(atoms)), key=lambda atom: residual([*support, atom])))
    return support


def naive_estimate(chosen, Y, shrinkage):
    Q = np.linalg.qr(chosen.T.astype(float)).Q
    deviations = (Y - Y.mean(axis=0)) @ Q
    shares = np.minimum(1, shrinkage * (len(Y) - 1) / ((deviations**2).sum(axis=0) + 1e-20))
    return (Y @ Q - shares * deviations) @ Q.T


@pytest.fixture(scope="module")
def lssc():
    """On the overcomplete DCT."""
    waves = np.cos(np.pi * np.outer(np.arange(12), np.arange(9) + 0.5) / 12)
    lowest = np.argsort(np.add.outer(np.arange(12), np.arange(12)), axis=None, kind="stable")
    return Lssc(unit(np.kron(waves, waves)[lowest[1:129]]).astype(np.float16))


def scene(channels=1, contrast=6.0):
    y, x = np.mgrid[:24, :48]
    clean = np.stack([contrast * ((x > 20 + c) + np.sin(y / 4)) for c in range(channels)])
    noise = np.random.default_rng(1).standard_normal(clean.shape)
    return clean, (clean + noise).astype(np.float32)


@pytest.mark.parametrize("shrinkage", [0.0, 1.0])
def test_pursuit_matches_the_definition(shrinkage):
    rng, atoms = np.random.default_rng(2), random_atoms(128)
    counts, used = np.array([1, 5, 16, 2, 1], np.int32), [4, 7, 3, 0, 1]
    groups = [
        centred(sparse_patches(rng, atoms, count, size) + rng.standard_normal((count, 81)))
        for count, size in zip(counts, used, strict=True)
    ]
    rows = np.pad(np.concatenate(groups), ((0, 0), (0, 47)))
    coding = Pursuit(atoms, 0.8, shrinkage)(rows, counts)
    for group, (Y, last) in enumerate(zip(groups, counts.cumsum(), strict=True)):
        support, members = naive_pursuit(atoms, Y, 0.8), slice(last - len(Y), last)
        assert coding.support[group, : coding.sizes[group]].tolist() == support
        expected = naive_estimate(atoms[support], Y, shrinkage)
        assert_allclose(Y - coding.residuals[members, :81], expected, atol=1e-3)
        assert_allclose(coding.codes[members, : len(support)] @ atoms[support], expected, atol=1e-3)


@pytest.mark.parametrize("distinct", [2, 128])
def test_a_patch_that_the_atoms_cannot_explain_is_left_alone(distinct):
    atoms = np.tile(random_atoms(distinct), (128 // distinct, 1))
    rows = np.pad(centred(np.random.default_rng(3).normal(0, 1e5, (1, 81))), ((0, 0), (0, 47)))
    assert not Pursuit(atoms, 0.8)(rows, np.ones(1, np.int32)).residuals.any()


def test_atom_update_matches_the_definition():
    rng, atoms = np.random.default_rng(4), random_atoms(10)
    X, codes = centred(rng.standard_normal((50, 81))), rng.standard_normal((50, 10))
    codes[:, 3] = 0
    expected = atoms.astype(float)
    for j in np.flatnonzero(codes.any(axis=0)):
        unexplained = X - codes @ expected + np.outer(codes[:, j], expected[j])
        expected[j] = unit(codes[None, :, j] @ unexplained)
    assert_allclose(update_atoms(atoms, codes.T @ codes, codes.T @ X), expected, atol=1e-5)


def test_lasso_meets_the_conditions_for_a_minimum():
    atoms, X = random_atoms(128), unit(np.random.default_rng(5).standard_normal((6, 81)))
    codes = lasso(X, atoms, 0.1, iterations=300)
    slopes = (X - codes @ atoms) @ atoms.T
    assert np.abs(slopes).max() < 0.1001
    assert_allclose(slopes[codes != 0], 0.1 * np.sign(codes[codes != 0]), atol=1e-4)


def test_learning_finds_the_atoms_that_made_the_patches():
    rng, atoms = np.random.default_rng(6), random_atoms(16)
    patches = unit(np.concatenate([sparse_patches(rng, atoms, 1, 2) for _ in range(1000)]))
    found = fit_dictionary(patches, 32, rng, penalty=0.15, iterations=40, batch=128)
    assert np.median(np.abs(atoms @ found.T).max(axis=1)) > 0.98


@pytest.mark.parametrize("channels", [1, 3])
def test_noise_is_removed(lssc, channels):
    clean, noisy = scene(channels)
    found = lssc(Observed.white(noisy))
    assert found.dtype == np.float32
    assert np.mean((found - clean) ** 2) < 0.25


def test_the_result_repeats_and_ignores_offset(lssc):
    noisy = scene()[1]
    found = lssc(Observed.white(noisy))
    assert_array_equal(lssc(Observed.white(noisy)), found)
    assert np.abs(lssc(Observed.white(noisy + 500)) - 500 - found).mean() < 1e-2


def test_a_constant_is_kept(lssc):
    assert_allclose(lssc(Observed.white(np.full((1, 24, 24), 7, np.float32))), 7)


def test_extreme_contrast_is_kept(lssc):
    clean, noisy = scene(contrast=1e5)
    assert np.abs(lssc(Observed.white(noisy)) - clean).max() < 6


def test_settings_that_cannot_run_are_refused(lssc):
    with pytest.raises(ValueError, match="must find 20 patches"):
        Lssc(lssc.atoms, min_members=20)
    with pytest.raises(ValueError, match="multiple of 64"):
        Pursuit(random_atoms(70), 0.8)
    with pytest.raises(ValueError, match="from 0 patches with contrast"):
        flat = np.zeros((9, 81), np.float32)
        fit_dictionary(flat, 4, np.random.default_rng(0), penalty=0.1, iterations=1)
