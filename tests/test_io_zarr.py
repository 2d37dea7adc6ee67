"""Zarr and OME-Zarr through the command."""

from pathlib import Path

import ngff_zarr
import numpy as np
import pytest
import tifffile
import zarr
from command import expected, files, noisy
from numpy.testing import assert_allclose, assert_array_equal

from gpdenoise import io
from gpdenoise.io import pyramid

STACK = noisy(2, 3).astype(np.uint16)


def ome_zarr(path, version):
    def multiscales(*levels):
        kinds = {"c": "channel", "z": "space", "y": "space", "x": "space"}
        datasets = [
            {"path": level, "coordinateTransformations": [{"type": "scale", "scale": [1, 2, n, n]}]}
            for n, level in enumerate(levels, 1)
        ]
        axes = [{"name": name, "type": kind} for name, kind in kinds.items()]
        found = {"multiscales": [{"axes": axes, "datasets": datasets}]}
        return found if version == 2 else {"ome": found}

    root = zarr.create_group(path, zarr_format=version, attributes=multiscales("0", "1"))
    shards = (1, 3, 32, 32) if version == 3 else None
    root.create_array("0", data=STACK, chunks=(1, 1, 16, 16), shards=shards)
    root.create_array("1", data=STACK[..., ::2, ::2], chunks=(1, 2, 8, 8))
    cells = root.create_group("labels").create_group("cells", attributes=multiscales("0"))
    cells.create_array("0", data=STACK)
    return root


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_keeps_its_layout_and_labels_and_rebuilds_its_levels(version, run):
    old = ome_zarr("a.ome.zarr", version)
    zarr.consolidate_metadata("a.ome.zarr")
    run("a.ome.zarr/", "--sigma", "10", "--std")
    new, std = (zarr.open(f"a.denoised{part}.ome.zarr", mode="r") for part in ("", ".std"))
    assert_array_equal(new["0"], np.rint(expected(STACK, axes="CZYX")))
    assert_array_equal(new["1"], np.rint(new["0"][:].reshape(2, 3, 16, 2, 16, 2).mean((3, 5))))
    assert_array_equal(new["labels/cells/0"], STACK)
    attributes = dict(new.attrs)
    assert attributes.pop("gpdenoise")[0].startswith("gpdenoise ")
    assert attributes == dict(old.attrs)
    for level in "01":
        assert new[level].metadata == old[level].metadata
        assert (std[level].dtype, std[level].chunks) == (np.float32, old[level].chunks)
        assert 0 < std[level][:].min() < std[level][:].max() < 20


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", ["0.4", "0.5", "0.6"])
def test_each_version_of_ome_zarr_names_its_axes(version, run):
    image = ngff_zarr.to_ngff_image(STACK, dims=list("czyx"))
    levels = ngff_zarr.to_multiscales(
        image, [{"x": 2, "y": 2, "z": 1}], ngff_zarr.Methods.DASK_BIN_SHRINK
    )
    ngff_zarr.to_ngff_zarr("a.ome.zarr", levels, version=version)
    run("a.ome.zarr", "--sigma", "10")
    fine, coarse = ngff_zarr.from_ngff_zarr("a.denoised.ome.zarr").images
    assert_array_equal(fine.data, np.rint(expected(STACK, axes="CZYX")))
    assert_allclose(coarse.data, np.reshape(fine.data, (2, 3, 16, 2, 16, 2)).mean((3, 5)), atol=0.5)


@pytest.mark.parametrize("stream_above", [2**28, 0])
@pytest.mark.parametrize(
    "options",
    [
        {"fill_value": 0},
        {"fill_value": 65535, "zarr_format": 2},
        {"fill_value": 999, "shards": (1, 32, 32)},
        {"fill_value": 0, "attributes": {"_FillValue": 999}},
    ],
)
def test_what_was_never_written_is_missing(options, stream_above, run, monkeypatch):
    monkeypatch.setattr(io, "STREAM_ABOVE", stream_above)
    level = options.get("attributes", {}).get("_FillValue", options["fill_value"])
    planes, hole = STACK[0].copy(), np.zeros(STACK[0].shape, bool)
    hole[1, :16, :16] = True
    planes[hole] = planes[0, 20, 20] = level
    hole[0, 20, 20] = level != 0  # A lone zero is a dark pixel.
    zarr.create_array("a.zarr", data=planes, chunks=(1, 16, 16), **options)
    run("a.zarr", "--sigma", "10", "--std", "--outliers", "keep", "--axes", "IYX")
    wanted = expected(np.ma.array(planes, mask=hole), outliers="keep")
    assert_array_equal(zarr.open("a.denoised.zarr"), np.rint(wanted.data))
    assert_array_equal(np.isnan(zarr.open("a.denoised.std.zarr")[:]), hole)


def test_a_level_averages_only_what_is_there():
    coarse = np.empty((1, 3), int)
    pyramid.shrink(np.array([[-9, 4, -9, -9, 1, 3]]), coarse, (1, 1), -9)
    assert coarse.tolist() == [[4, -9, 2]]


def test_every_image_of_a_plate_is_denoised(run):
    zarr.create_group("in/plate").create_group("A")
    for well in "12":
        ome_zarr(f"in/plate/A/{well}", 3)
    run("in", "--sigma", "10", "--across", "none")
    wanted = np.rint(expected(STACK, axes="CZYX", across=None))
    for well in "12":
        assert_array_equal(zarr.open(f"in.denoised/plate/A/{well}/0"), wanted)


def test_axes_survive_from_tiff_to_zarr_and_back(run):
    tifffile.imwrite("a.tif", STACK, photometric="minisblack", metadata={"axes": "CZYX"})
    run("a.tif", "-o", "b.zarr", "--sigma", "0")
    assert zarr.open("b.zarr").metadata.dimension_names == ("c", "z", "y", "x")
    run("b.zarr", "-o", "c.tif", "--sigma", "0")
    with tifffile.TiffFile("c.tif") as tiff:
        assert tiff.series[0].axes == "CZYX"
        assert_array_equal(tiff.asarray(), STACK, strict=True)


def test_overwrite_replaces_a_store_but_no_other_folder(run):
    zarr.create_array("outer.zarr/a.zarr", data=noisy())
    zarr.create_group("outer.zarr")
    Path("mine.zarr").mkdir()
    Path("mine.zarr/notes.txt").touch()
    before = files()
    for output in ("mine.zarr", "outer.zarr", "outer.zarr/a.zarr", "outer.zarr/a.zarr/b.zarr"):
        printed = run("outer.zarr/a.zarr", "-o", output, "--overwrite", status=1)
        assert "choose another -o" in printed.err
    assert "no OME image" in run("outer.zarr", status=1).err
    assert files() == before
    run("outer.zarr/a.zarr", "-o", "b.zarr", "--sigma", "0")
    run("outer.zarr/a.zarr", "-o", "b.zarr", "--sigma", "10", "--overwrite")
    assert_array_equal(zarr.open("b.zarr"), expected(noisy()))


@pytest.mark.parametrize(
    ("length", "means"),
    [(3, [0.5, 2.5, 4.5]), (4, [0.5, 2.5, 4.5, 6]), (2, [1, 4]), (7, range(7))],
)
def test_a_level_may_round_its_length_either_way(length, means, monkeypatch):
    monkeypatch.setattr(pyramid, "_REGION_SAMPLES", 3)
    coarse = np.empty((2, length))
    pyramid.shrink(np.tile(np.arange(7.0), (2, 1)), coarse, (1, 1))
    assert_allclose(coarse, [means] * 2)
