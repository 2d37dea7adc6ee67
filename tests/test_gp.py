"""The linear GP stages against plain versions."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.clusters import Clusters
from gpdenoise.steps.gp.features import features
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.gp.transductive import centred_gram, condition


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize(("count", "length"), [(1, 64), (16, 64), (25, 128), (32, 64)])
@pytest.mark.parametrize("contrast", [0, 0.3, 3])
def test_conditioning_is_the_posterior_mean(count, length, contrast):
    guide = random(3, count, length) * np.float32(contrast) + 5
    noisy = guide + random(3, count, length, seed=1)
    centred, M = guide - guide.mean(1, keepdims=True), noisy.mean(1, keepdims=True)
    K = centred.astype(np.float64) @ centred.mT / length
    expected = M + K @ np.linalg.solve(K + np.eye(count), noisy - M)
    condition(centred_gram(guide, 1 / length), noisy)
    assert_allclose(noisy, expected, atol=5e-3)


def test_conditioning_stays_near_the_data_at_extreme_contrast():
    guide = random(4, 25, 1) * random(4, 1, 64, seed=1) * np.float32(1e5)
    noisy = guide + random(4, 25, 64, seed=2)
    result = noisy.copy()
    weights = condition(centred_gram(guide, 1 / 64), result)
    assert np.abs(result - noisy).max() < 8
    assert (weights > 0).all()


@pytest.mark.parametrize("size", [8, 9])
def test_features_match_the_definition(size):
    noisy, anchor, other = random(3, 14, 23)
    (batch,) = features(noisy, [anchor, other], size, 3)
    y, a, o = (
        sliding_window_view(plane, (size, size))[np.divmod(batch.positions, 23)].reshape(
            -1, size**2
        )
        for plane in (noisy, anchor, other)
    )
    shape = (a - a.mean(1, keepdims=True)) / np.sqrt(1 + a.var(1, keepdims=True))
    assert_allclose(batch.blocks[..., : size**2], [shape, y - a, o - a], atol=1e-5)
    assert not batch.blocks[..., size**2 :].any()
    assert_allclose([batch.contrast, batch.residual], [a.var(1), ((y - a) ** 2).mean(1)], rtol=1e-4)


@pytest.mark.parametrize("shapes", [1, 5])
def test_labels_match_the_definition(shapes):
    (batch,) = features(random(40, 40), [random(40, 40, seed=1)], 8, 3)
    subspaces = np.linalg.qr(random(shapes, 64, 3, seed=2)).Q.mT
    clusters = Clusters(np.float32([0.9, 1.1]), np.float32([2.0]), subspaces)
    parts = (
        np.searchsorted(clusters.contrast_edges, batch.contrast),
        np.searchsorted(clusters.residual_edges, batch.residual),
        np.square(subspaces @ batch.blocks[0].T).sum(1).argmax(0),
    )
    assert_array_equal(clusters.labels(batch), np.ravel_multi_index(parts, (3, 2, shapes)))


def test_a_fitted_stage_learns_the_best_mix_of_two_estimates():
    def sample(seed):
        truth, noise, first, second = random(4, 1, 160, 160, seed=seed) * np.float32(0.5)
        return Sample(Observed.white(truth + 2 * noise), truth, [truth + first, truth + second])

    plan = InductivePlan(View((0, 1)), (2, 1, 2), prior_patches=10)
    stage, unseen = plan.fit([sample(seed) for seed in range(8)], seed=0), sample(99)
    (prediction,) = stage.predict(unseen.noisy, unseen.estimates)
    best = 1 / (4 + 1 + 4 + 4)  # the precisions of the prior, the noisy pixel and each estimate
    assert np.mean((prediction.mean - unseen.truth) ** 2) == pytest.approx(best, rel=0.06)
    assert prediction.variance.mean() == pytest.approx(best, rel=0.06)
