"""Each patch kernel against a plain version written from its definition."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from gpdenoise.patches.matching import Search, match, thinned
from gpdenoise.patches.products import multiply
from gpdenoise.patches.rows import Blend, bell, gather, grid


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def naive_costs(plane, y, x, search):
    """The cost of every patch of the plane, infinite outside the window."""
    patches = sliding_window_view(plane.astype(np.float64), (search.size,) * 2)
    dy, dx = np.indices(patches.shape[:2]) - np.array([y, x])[:, None, None]
    costs = ((patches - patches[y, x]) ** 2).sum((2, 3)) + search.toll * np.hypot(dy, dx)
    reach = search.window // 2
    inside = (-reach <= dy) & (dy < reach) & (-reach <= dx) & (dx < reach)
    if search.cross:
        inside &= ((dy >= -4) & (dy < 4)) | ((dx >= -8) & (dx < 8))
    return np.where(inside, costs, np.inf)


@pytest.mark.parametrize("scale", [0, 1, 1e6])
@pytest.mark.parametrize(
    "search",
    [
        Search(8, 16, 4),
        Search(25, 32, 8, toll=2.0),
        Search(16, 48, 3, size=9),
        Search(8, 32, 4, toll=0.5, cross=True),
    ],
)
def test_matching_finds_the_nearest_patches(search, scale):
    plane = random(24, 120) * np.float32(scale)
    groups = match(plane, search)
    assert_array_equal(groups[:, 0], grid(plane.shape, search.size, search.stride))
    for group in groups:
        ys, xs = np.divmod(group, plane.shape[1])
        costs = naive_costs(plane, ys[0], xs[0], search)
        assert len(set(group)) == search.count
        assert_allclose(costs[ys, xs], np.sort(costs, axis=None)[: search.count], rtol=1e-3)


def test_matching_among_another_plane_finds_its_motion():
    plane = random(48, 48)
    found = match(plane, Search(1, 16, 8), np.roll(plane, (3, -5), (0, 1)))
    motion = (found[:, 0] - grid(plane.shape, 8, 8)).reshape(6, 6)
    assert (motion[:-1, 1:] == 3 * 48 - 5).all()


def test_matching_refuses_a_plane_with_too_few_patches():
    with pytest.raises(ValueError, match="does not suit"):
        match(random(8, 12), Search(8, 16, 4))


def test_thinned_groups_still_reach_the_last_row_and_column():
    plane, search = random(28, 32), Search(8, 16, 4)
    kept = thinned(match(plane, search), plane.shape, search, 2)
    assert_array_equal(kept[:, 0], grid(plane.shape, 8, 8))


@pytest.mark.parametrize("size", [8, 9])
@pytest.mark.parametrize("width", [9, 23, 40])
def test_gathering_copies_patches_and_pads_with_zeros(size, width):
    plane = random(13, width)
    positions = grid(plane.shape, size, 3)
    rows = gather(plane, positions, size)
    patches = sliding_window_view(plane, (size, size))[np.divmod(positions, width)]
    assert_array_equal(rows[:, : size**2], patches.reshape(len(rows), -1))
    assert not rows[:, size**2 :].any()


@pytest.mark.parametrize("size", [8, 9])
def test_blending_is_the_weighted_mean(size):
    shape, profile = (14, 23), bell(size, 2.0)
    window = np.outer(profile, profile)
    positions = grid(shape, size, 3)
    rows = random(len(positions), 128 if size == 9 else 64)
    weights = np.exp(random(len(positions), seed=1))
    blend, sums = Blend(shape, profile), np.zeros((2, *shape))
    blend.add(rows, positions, weights)
    for row, position, weight in zip(rows, positions, weights, strict=True):
        y, x = divmod(position, shape[1])
        patch = row[: size**2].reshape(size, size)
        sums[:, y : y + size, x : x + size] += weight * np.array([window * patch, window])
    assert_allclose(blend.mean(), sums[0] / sums[1], atol=1e-5)


@pytest.mark.parametrize("count", [1, 6, 47])
def test_each_row_is_multiplied_by_its_own_matrix(count):
    rows, weights = random(3, count, 64), random(9, 3, 64, 32, seed=1)
    labels = np.random.default_rng(2).integers(0, 9, count).astype(np.int32)
    expected = np.einsum("bri,rbio->ro", rows.astype(np.float64), weights[labels])
    assert_allclose(multiply(rows, weights, labels), expected, atol=1e-4)


def test_a_label_with_no_weights_is_refused():
    with pytest.raises(ValueError, match="weights for 2 labels"):
        multiply(random(1, 1, 64), random(2, 1, 64, 16), np.array([2], np.int32))
