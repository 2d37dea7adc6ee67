"""The GP paper's stages, and the built-in model made of them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data

import gpdenoise
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.samples import Sample
from gpdenoise.models.model import BUILT_IN, Model, load_model
from gpdenoise.patches.matching import Search, match
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.gp.kernels import embed
from gpdenoise.steps.gp.multikernel import KernelTransductive, features_at
from gpdenoise.steps.gp.transductive import Transductive
from training.kernels.plan import KernelPlan, orientations

PLAN = KernelPlan(View((0,), 9), (2, 1, 2), inducing=96, least_members=100, likelihood_members=100)
SEARCH = Search(count=25, window=16, stride=9, size=9)


def blurred_sample(top, left, side=72):
    """A crop whose one estimate is too smooth, which a GP can learn to mend."""
    truth = (data.camera()[None, top : top + side, left : left + side] / 20).astype(np.float32)
    noisy = truth + np.random.default_rng(top).standard_normal(truth.shape, np.float32)
    return Sample(Observed.white(noisy), truth, [gaussian_filter(noisy, (0, 2, 2))])


def error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


@pytest.fixture(scope="module")
def stage():
    return PLAN.fit([blurred_sample(100, 200), blurred_sample(300, 240)], seed=0)


def test_the_inductive_stage_improves_an_unseen_crop(stage):
    unseen = blurred_sample(170, 250)
    mended = stage(unseen.noisy, unseen.estimates)
    assert error(mended, unseen.truth) < 0.7 * error(unseen.estimates[0], unseen.truth)


def test_small_and_empty_clusters_are_bootstrapped():
    plan = replace(PLAN, layout=(5, 2, 10))
    members = plan.training_set([blurred_sample(100, 200, side=18)], seed=0).members
    assert [len(cluster.inputs) for cluster in members] == [100] * 100
    for inputs, _, distinct in members:
        assert len(np.unique(inputs[:distinct], axis=0)) == distinct


def test_a_fit_on_flat_images_changes_nothing():
    flat = np.zeros((1, 24, 24), np.float32)
    sample = Sample(Observed.white(flat), flat, [flat])
    assert_array_equal(PLAN.fit([sample], seed=0)(sample.noisy, sample.estimates), flat)


def test_orientations_are_distinct_and_keep_the_planes_aligned():
    sample = blurred_sample(100, 200, side=16)
    turned = orientations([sample])
    assert len({copy.truth.tobytes() for copy in turned}) == 8
    for copy in turned:
        assert_allclose(copy.estimates[0], gaussian_filter(copy.noisy.planes, (0, 2, 2)), atol=1e-5)
        assert error(copy.noisy.planes, copy.truth) < 1.3


def test_transduction_takes_the_kernel_of_the_references_cluster(stage):
    stage = replace(
        stage,
        kernel_weights=np.random.default_rng(0).dirichlet(np.ones(4), 4).T.astype(np.float32),
        widths=np.array([0.5, 1, 1.5, 2], np.float32),
    )
    sample = blurred_sample(170, 250)
    (noisy,), (current,) = sample.noisy.planes, sample.estimates[0]
    groups = match(current, SEARCH)
    labels = stage.clusters.labels(features_at(noisy, [current], groups[:, 0], 9))
    assert len(set(labels)) == 4
    step = KernelTransductive(SEARCH, 2.0, inductive=stage)
    found = step.covariance(sample.noisy, sample.estimates, 0, groups)

    patches, H = sliding_window_view(current.astype(np.float64), (9, 9)), np.eye(25) - 1 / 25
    for group, label, K in zip(groups, labels, found, strict=True):
        X = patches[np.divmod(group, current.shape[1])].reshape(25, 81)
        inputs = embed((X - X[0].mean())[:, None] / np.sqrt(1 + X[0].var()))
        centred = H @ stage.kernel(label)(inputs, inputs) @ H
        expected = centred * 2.0 * 25 * X.var(axis=0).mean() / np.trace(centred)
        assert_allclose(K[:, :25], expected, atol=1e-3 * expected.max())


def test_transduction_with_the_linear_kernel_is_the_presets(stage):
    linear = replace(stage, kernel_weights=np.float32([[0] * 4] * 3 + [[1] * 4]))
    sample = blurred_sample(170, 250)
    found = KernelTransductive(SEARCH, inductive=linear)(sample.noisy, sample.estimates)
    assert_allclose(found, Transductive(SEARCH)(sample.noisy, sample.estimates), atol=2e-3)


def test_the_stages_survive_the_model_file(stage, tmp_path):
    steps = stage, KernelTransductive(SEARCH, inductive=stage)
    Model(steps, Tiling()).save(tmp_path / "model.gpd")
    sample = blurred_sample(170, 250, side=40)
    for step, loaded in zip(steps, load_model(tmp_path / "model.gpd").steps, strict=True):
        assert_array_equal(*(s(sample.noisy, sample.estimates) for s in (step, loaded)))


def test_parts_that_do_not_fit_together_are_refused(stage):
    with pytest.raises(ValueError, match="do not fit 4 clusters"):
        replace(stage, weights=stage.weights[:, :-1])
    with pytest.raises(ValueError, match="must share a patch size"):
        KernelTransductive(Search(25, 16, 8), inductive=stage)
    with pytest.raises(ValueError, match="inducing is 101; give from 1 to 100"):
        replace(PLAN, inducing=101)


def denoised(image, sigma):
    return gpdenoise.denoise(image, sigma, model="paper", workers=1)


def with_noise(clean, sigma):
    return np.random.default_rng(0).normal(clean, sigma)


def test_the_built_in_model_fits_its_size_limit():
    assert (BUILT_IN / "paper.gpd").stat().st_size <= 9e6


@pytest.mark.parametrize(
    "clean",
    [data.camera()[90:234, 170:314], data.astronaut()[60:156, 170:266]],
    ids=["grey", "rgb"],
)
def test_the_built_in_model_beats_bm3d_and_its_error_bars_hold(clean):
    noisy = with_noise(clean, 25)
    result = gpdenoise.posterior(noisy, 25, model="paper", workers=1)
    bm3d = gpdenoise.estimators.bm3d(noisy, 25, workers=1)
    assert 10 * np.log10(error(bm3d, clean) / error(result.mean, clean)) > 0.15
    assert 0.92 < np.mean(np.abs(result.mean - clean) < 1.96 * result.std) < 0.98


def test_the_built_in_model_is_indifferent_to_offset_and_scale():
    noisy = with_noise(data.camera()[100:148, 200:248], 20)
    assert_allclose((denoised(noisy * 8 + 5e4, 160) - 5e4) / 8, denoised(noisy, 20), atol=0.5)


@pytest.mark.parametrize("contrast", [0, 1e2, 1e5])
def test_the_built_in_model_keeps_flat_and_extreme_contrast_near_the_truth(contrast):
    clean = contrast * (np.indices((40, 50)) // 11).sum(axis=0) % (2 * contrast or 1)
    assert error(denoised(with_noise(clean, 1), 1), clean) < (1.0 if contrast else 0.02)
