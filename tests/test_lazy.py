"""Dask arrays in and out."""

from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpdenoise
from gpdenoise.engine import grid

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    fast = gpdenoise.load_model("fast")
    return replace(fast, tiling=replace(fast.tiling, side=32, halo=8))


def scene(*shape):
    return RNG.normal(100 + 50 * np.sin(np.indices(shape).sum(0) / 9), 10)


@pytest.mark.parametrize(
    ("shape", "chunks", "options"),
    [
        ((70, 90), (25, 40), {}),
        ((70, 90), (70, 7), {"sigma": RNG.uniform(5, 15, (70, 90))}),
        ((40, 70, 4), (16, 16, 1), {"axes": "YXS", "sigma": [8, 10, 12]}),
        ((3, 24, 40), (2, 24, 40), {}),
        ((13, 24, 40), (1, 24, 40), {"axes": "ZYX"}),
        ((24, 2, 24, 11), (24, 1, 24, 2), {"axes": "XCYT", "across": "T"}),
        ((7, 8, 24, 24), (2, 1, 24, 24), {"axes": "ZTYX"}),
    ],
)
def test_the_result_has_the_bits_that_memory_gives(shape, chunks, options, model, monkeypatch):
    monkeypatch.setattr(grid, "SPANS_IN_BLOCK", 1)
    monkeypatch.setattr(grid, "SPAN", (5, 2))
    monkeypatch.setattr(grid, "VOLUME_SPAN", (4, 1))
    monkeypatch.setattr(grid, "PAIRED_SPANS", ((4, 1), (3, 1)))
    array = scene(*shape).astype(np.int16)
    image = da.from_array(array, chunks)
    result = gpdenoise.posterior(image, model=model, **options)
    assert (result.mean.chunks, result.mean.dtype) == (image.chunks, np.float32)
    wanted = gpdenoise.posterior(array, model=model, **options)
    assert_array_equal(result.noise.sigma, wanted.noise.sigma)
    for found, exact in zip(dask.compute(*result[:2]), wanted[:2], strict=True):
        assert_array_equal(found, exact, strict=True)


def test_masked_pixels_come_back_masked(model):
    array = np.ma.masked_greater(scene(40, 70), 160)
    result = gpdenoise.denoise(da.from_array(array, 32, asarray=False), 10, model=model).compute()
    assert_array_equal(result.mask, array.mask)
    assert_array_equal(result.data, gpdenoise.denoise(array, 10, model=model).data, strict=True)


def test_only_what_is_asked_for_is_read(model):
    read = []

    def plane(block_id):
        read.append(block_id[0])
        return scene(1, 32, 32)

    image = da.map_blocks(plane, chunks=((1,) * 2000, (32,), (32,)), meta=np.empty((0, 0, 0)))
    result = gpdenoise.denoise(image, 10, axes="TYX", across=None, model=model)
    gpdenoise.denoise(image, 10, axes="TYX", model=model)
    assert read == []
    result[150].compute()
    assert read == [150]
    gpdenoise.denoise(image, axes="TYX", model=model)
    assert 1 < len(set(read)) < 200


def test_unknown_chunk_sizes_are_refused():
    image = da.ones((8, 8))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpdenoise.denoise(image[image[:, 0] > 0])
