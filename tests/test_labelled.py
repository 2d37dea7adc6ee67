"""An `xarray.DataArray` in, and one out."""

import numpy as np
import pytest
from command import expected, noisy
from numpy.testing import assert_array_equal

import gpdenoise
from gpdenoise.api.labelled import unlabelled

xr = pytest.importorskip("xarray")
FILM = xr.DataArray(
    noisy(4).astype(np.int16),
    dims=("time", "y", "x"),
    coords={"time": [0, 0.5, 1, 1.5], "x": np.arange(32) * 0.2},
    name="film",
    attrs={"units": "counts"},
)


def test_the_result_keeps_the_labels_and_not_the_packing():
    film = FILM.copy()
    film.encoding["dtype"] = "int16"
    result = gpdenoise.posterior(film, 10, model="fast")
    xr.testing.assert_identical(result.mean, FILM.copy(data=expected(FILM.data, axes="TYX")))
    assert (result.mean.encoding, film.encoding) == ({}, {"dtype": "int16"})
    assert result.std.dims == FILM.dims


def test_dimensions_may_come_in_any_order_and_axes_overrules_them():
    turned = expected(FILM.transpose("x", "time", "y"))
    assert_array_equal(turned.transpose(*FILM.dims), expected(FILM))
    assert_array_equal(expected(FILM, axes="IYX"), expected(FILM.data))


def test_a_lazy_array_stays_lazy():
    pytest.importorskip("dask")
    result = expected(FILM.chunk(time=1))
    assert result.chunks[0] == (1, 1, 1, 1)
    assert_array_equal(result, expected(FILM))


@pytest.mark.parametrize(
    ("dims", "shape", "axes"),
    [
        ("T C Z Y X", (2, 2, 2, 9, 9), "TCZYX"),
        ("band lat lon", (3, 9, 9), "CYX"),
        ("well row col rgb", (2, 9, 9, 3), "IYXS"),
        ("a b time", (9, 9, 9), "YXT"),
        ("time x", (9, 9), "YX"),
        ("sample y x", (9, 9, 9), "IYX"),
        ("dim_0 dim_1 dim_2", (9, 9, 3), None),
    ],
)
def test_the_dimensions_name_the_axes(dims, shape, axes):
    assert unlabelled(xr.DataArray(np.zeros(shape), dims=dims.split()), None)[1] == axes


def test_the_noise_is_measured_along_the_named_axes():
    wanted = gpdenoise.estimate_noise(FILM.data, axes="TYX").to_record()
    assert gpdenoise.estimate_noise(FILM.transpose("y", "x", "time")).to_record() == wanted
