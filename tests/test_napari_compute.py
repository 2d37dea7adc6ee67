"""The plugin's computing, which needs neither napari nor a screen."""

from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np
import pytest
from command import in_8_bits, noisy
from numpy.testing import assert_allclose, assert_array_equal

import gpdenoise
from gpdenoise.engine.tiling import Tiling

pytest.importorskip("psutil")
from gpdenoise.api.denoising import Request
from gpdenoise.napari import compute

# Small tiles give a small image several of them.
MODEL = replace(gpdenoise.load_model("fast"), tiling=Tiling(side=24, halo=8))


def ignore(share):
    pass


def uneven(*leading):
    """The noise differs between halves and planes, so that a part measures unlike the whole."""
    planes = np.arange(1, np.prod(leading) + 1).reshape(*leading, 1, 1)
    return np.concatenate([noisy(*leading, sigma=5), noisy(*leading, sigma=15)], -1) * planes


@pytest.mark.parametrize("axes", ["YX", "IYX", "CYX", "ZYX", "ZXY"])
def test_a_preview_has_the_values_of_the_whole(axes):
    image = uneven(*[3][: len(axes) - 2])
    view = (slice(1, 2), slice(20, 30), slice(40, 60))[-len(axes) :]
    result = compute.preview(image, view, Request(axes, MODEL, with_std=True), False, ignore)
    expected = gpdenoise.posterior(image, axes=axes, model=MODEL)
    assert_array_equal(result.mean[0], expected.mean[view])
    assert_allclose(result.std[0], expected.std[view], rtol=1e-6)


def test_a_large_view_is_cut_to_its_middle(monkeypatch):
    monkeypatch.setattr(compute, "PREVIEW_SIDE", 10)
    view = (slice(0, 8), slice(2, 32))
    result = compute.preview(noisy(), view, Request("YX", MODEL, 10), False, ignore)
    assert result.region == (slice(0, 8), slice(12, 22))
    assert result.mean[0].shape == (8, 10)


def test_a_preview_through_the_planes_is_refused():
    view = (slice(0, 3), slice(4, 5), slice(0, 32))
    with pytest.raises(ValueError, match="turn the view"):
        compute.preview(noisy(3), view, Request("ZYX", MODEL), False, ignore)


@pytest.mark.parametrize(("module", "convert"), [("dask.array", "asarray"), ("zarr", "array")])
def test_a_lazy_pyramid_is_solved_in_blocks_and_rebuilt(module, convert, monkeypatch):
    monkeypatch.setattr(compute, "_BLOCK_SAMPLES", 1000)
    image, shares = uneven(2), []
    lazy = getattr(pytest.importorskip(module), convert)
    levels = [lazy(image), lazy(image[:, ::2, ::2])]
    result = compute.whole(levels, Request("TYX", MODEL), False, shares.append)
    expected = gpdenoise.denoise(image, axes="TYX", model=MODEL)
    assert_array_equal(result.mean[0], expected)
    assert_allclose(result.mean[1], expected.reshape(2, 16, 2, 32, 2).mean((2, 4)))
    known = [share for share in shares if share is not None]
    assert known == sorted(known)
    assert known[-1] == pytest.approx(1)


def test_rgb_keeps_its_type_and_alpha_and_gets_grey_error_bars():
    image = np.dstack([*noisy(3), np.arange(32**2).reshape(32, 32) % 256]).astype(np.uint8)
    result = compute.whole([image], Request("YXS", MODEL, 10, with_std=True), True, ignore)
    mean, std, _ = gpdenoise.posterior(image, 10, axes="YXS", model=MODEL)
    assert_array_equal(result.mean[0][..., :3], in_8_bits(mean[..., :3], image), strict=True)
    assert_array_equal(result.mean[0][..., 3], image[..., 3])
    view = np.s_[5:20, 9:30, 0:4]
    part = compute.preview(image, view, Request("YXS", MODEL, 10), True, ignore)
    assert_array_equal(part.mean[0], result.mean[0][view])
    assert_allclose(result.std[0], np.linalg.norm(std, axis=-1) / np.sqrt(3), rtol=1e-5)


def test_measuring_can_be_cancelled(monkeypatch):
    def cancel(share):
        raise CancelledError

    monkeypatch.setattr("gpdenoise.noise.measure.measure", lambda *_: pytest.fail("went on"))
    with pytest.raises(CancelledError):
        compute.whole([noisy(2)], Request("IYX", MODEL), False, cancel)


def test_a_result_larger_than_memory_is_refused_before_any_work():
    huge = np.broadcast_to(np.uint8(0), (10**5,) * 3)
    with pytest.raises(MemoryError, match="give the file to the gpdenoise command"):
        compute.whole([huge], Request("ZYX"), False, pytest.fail)
