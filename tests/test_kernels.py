"""The perceptual kernels, their likelihood, and the GP that they give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar
from scipy.signal import correlate2d

from gpdenoise.steps.gp.kernels import KERNELS, Kernel, compare, embed
from training.kernels.inducing import InducedGp
from training.kernels.likelihood import evidence_for
from training.kernels.prior import Prior, learn_prior, onto_simplex

C = 0.05
FILTERS = [[[-1, 1]], [[-1], [1]], [[1, -2, 1]], [[1], [-2], [1]], [[1, -1], [-1, 1]]]
MIXED = Kernel(np.array([0.4, 0.3, 0.2, 0.1]), 1.3)


def normalised(values):
    return (values - values.mean()) / np.sqrt((values.var() + C) * values.size)


def derivatives(patch):
    square = patch.reshape(round(patch.size**0.5), -1)
    return np.concatenate([correlate2d(square, f, "valid").ravel() for f in FILTERS])


def plain_kernel(name, x, z, width):
    if name == "rbf":
        return np.exp(-np.mean((x - z) ** 2) / width**2)
    if name == "linear":
        return np.mean(x * z)
    A = derivatives if name == "gms" else np.asarray
    return np.mean([normalised(A(p)) @ normalised(A(q)) for p, q in zip(x, z, strict=True)])


def plain_matrix(kernel, xs, zs):
    return sum(
        weight * np.array([[plain_kernel(name, x, z, kernel.width) for z in zs] for x in xs])
        for name, weight in zip(KERNELS, kernel.weights, strict=True)
    )


def random_inputs(count, seed, size=4):
    rng = np.random.default_rng(seed)
    return rng.normal(0.3, 1, (count, 2, size**2)) * rng.uniform(0.1, 1.5, (count, 2, 1))


@pytest.mark.parametrize("size", [4, 9])
@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_matches_its_definition(name, size):
    xs, zs = random_inputs(4, 0, size), random_inputs(3, 1, size)
    xs[0] = 2.0  # a flat patch
    kernel = Kernel(np.array([name == other for other in KERNELS], float), 1.3)
    assert_allclose(kernel(embed(xs), embed(zs)), plain_matrix(kernel, xs, zs), atol=1e-7)


def test_the_three_perceptual_kernels_peak_near_one():
    inputs = embed(np.random.default_rng(0).normal(0, 2, (5, 2, 81)))
    for matrix in compare(inputs, inputs).kernels(1.0)[:3]:
        assert_allclose(matrix.diagonal(), 1, atol=0.03)


def test_each_batch_may_have_its_own_kernel():
    inputs = random_inputs(10, 0).reshape(2, 5, 2, 16)
    other = Kernel(np.array([0.7, 0, 0.3, 0]), 0.6)
    both = Kernel(*(np.stack(pair, -1)[..., None, None] for pair in zip(MIXED, other, strict=True)))
    expected = [plain_matrix(k, x, x) for k, x in zip((MIXED, other), inputs, strict=True)]
    assert_allclose(both(embed(inputs), embed(inputs)), expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_projection_finds_the_nearest_point_of_the_simplex(seed):
    point = np.random.default_rng(seed).normal(0, 0.3 * (1 + seed), 4)
    nearest = minimize(
        lambda w: np.sum((w - point) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(onto_simplex(point), nearest.x, atol=1e-5)


def setting_and_data():
    inputs, Y = random_inputs(12, 0), np.random.default_rng(1).normal(0, 0.5, (12, 3))
    setting = np.array([*MIXED.weights, np.log(0.8), np.log(MIXED.width)])
    return setting, inputs, compare(embed(inputs), embed(inputs)), Y


def test_the_loss_is_equation_17_at_the_best_residual_variance():
    setting, inputs, comparison, Y = setting_and_data()
    shape = 0.8 * plain_matrix(MIXED, inputs, inputs) + np.eye(len(Y))

    def equation_17(residual_var):
        S = residual_var * shape
        return np.trace(Y.T @ np.linalg.solve(S, Y)) + Y.shape[1] * np.linalg.slogdet(S)[1]

    best = minimize_scalar(equation_17, bounds=(1e-3, 10), options={"xatol": 1e-9})
    found = evidence_for(setting, comparison, Y)
    assert found.residual_var == pytest.approx(best.x, rel=1e-5)
    assert found.loss + 1 == pytest.approx(best.fun / Y.size)


def test_the_gradient_matches_finite_differences():
    setting, _, comparison, Y = setting_and_data()
    ahead, behind = (
        np.array([evidence_for(setting + step, comparison, Y).loss for step in h * np.eye(6)])
        for h in (1e-6, -1e-6)
    )
    gradient = evidence_for(setting, comparison, Y).gradient
    assert_allclose(gradient, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-9)


def drawn_from(prior, count=150, outputs=200):
    inputs = embed(random_inputs(count, 0))
    S = prior.amplitude * prior.kernel(inputs, inputs) + prior.residual_var * np.eye(count)
    return inputs, np.linalg.cholesky(S) @ np.random.default_rng(1).normal(size=(count, outputs))


@pytest.mark.parametrize("weights", [(0.7, 0.3, 0, 0), (0.4, 0, 0.6, 0)])
def test_learning_recovers_the_prior_that_the_targets_came_from(weights):
    truth = Prior(Kernel(np.array(weights), 0.9), amplitude=0.6, residual_var=0.2)
    found = learn_prior(*drawn_from(truth), KERNELS[:3], evaluations=60)
    assert_allclose(found.kernel.weights, weights, atol=0.05)
    assert found.kernel.weights.sum() == pytest.approx(1)
    assert_allclose([found.kernel.width, *found[1:]], [0.9, 0.6, 0.2], rtol=0.15)


def test_uniform_weights_stay_equal_while_the_rest_is_learned():
    truth = Prior(Kernel(np.array([0.3, 0.7, 0, 0]), 0.9), amplitude=0.6, residual_var=0.2)
    found = learn_prior(*drawn_from(truth), KERNELS[:3], uniform=True)
    assert_allclose(found.kernel.weights, [1 / 3, 1 / 3, 1 / 3, 0], rtol=1e-6)
    assert found.amplitude > found.residual_var


def test_weight_space_matches_equation_3_when_every_member_is_an_inducing_point():
    prior = Prior(MIXED, amplitude=0.7, residual_var=0.3)
    train, test = random_inputs(14, 0), random_inputs(5, 1)
    Y = np.random.default_rng(2).normal(size=(14, 3))
    K_train, K_cross, K_test = (
        0.7 * plain_matrix(MIXED, a, b) for a, b in ((train, train), (train, test), (test, test))
    )
    solved = np.linalg.solve(0.3 * np.eye(14) + K_train, K_cross)

    gp = InducedGp(prior, train, train, Y)
    assert_allclose(MIXED(embed(test), embed(train)) @ gp.weights, solved.T @ Y, atol=1e-3)
    variances = [gp.variance(x[None]) for x in test]
    assert_allclose(variances, np.diag(K_test - K_cross.T @ solved) + 0.3, rtol=1e-3)


def test_fewer_inducing_points_give_the_nystrom_approximation():
    train, test = random_inputs(1200, 0), random_inputs(5, 1)
    Y, points = np.random.default_rng(2).normal(size=(1200, 3)), embed(train[:20])

    def nystrom(a, b):
        left, right = MIXED(embed(a), points), MIXED(points, embed(b))
        return 0.7 * left @ np.linalg.solve(MIXED(points, points), right)

    expected = nystrom(test, train) @ np.linalg.solve(nystrom(train, train) + 0.3 * np.eye(1200), Y)
    gp = InducedGp(Prior(MIXED, 0.7, 0.3), train[:20], train, Y)
    assert_allclose(MIXED(embed(test), points) @ gp.weights, expected, atol=1e-4)
