"""GeoTIFF through the command. GDAL writes the inputs and checks the outputs."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from command import expected, noisy
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import Affine

from gpdenoise import io

PLACE = {"crs": "EPSG:32633", "transform": Affine(30, 0, 500_000, 0, -30, 4_000_000)}
HOLE = np.zeros((32, 32), bool)
HOLE[:16, :16] = HOLE[20, 20] = True


def created(bands, driver="GTiff", **options):
    shape = {"count": len(bands), "height": 32, "width": 32, "dtype": bands.dtype}
    file = rasterio.open("a.tif", "w", driver, **shape, **PLACE, **options)
    file.write(bands)
    return file


def wanted(bands):
    return expected(np.where(HOLE, np.nan, bands), axes="CYX")[:, ~HOLE]


@pytest.mark.parametrize(
    ("dtype", "level", "options"),
    [
        ("int16", 32767, {}),
        ("int16", -9999, {"driver": "COG", "blocksize": 128}),
        ("uint8", 0, {"compress": "lzw"}),
        ("uint16", 65535, {"interleave": "band"}),
        ("uint32", 2**32 - 1, {}),
        ("float32", -3.4028235e38, {"compress": "deflate", "predictor": 3}),
        ("float32", -9999.9, {}),
        ("float32", np.nan, {}),
        ("float32", np.nan, {"compress": "lerc"}),
        ("float64", np.finfo(float).min, {}),
        ("int16", 32767, {"sparse_ok": True, "tiled": True, "blockxsize": 16, "blockysize": 16}),
    ],
)
def test_georeferencing_and_missing_pixels_are_kept(dtype, level, options, run):
    level = np.array(level, dtype)
    bands = np.where(HOLE, level, noisy(2).astype(dtype))
    created(bands, nodata=level.item(), **options).close()
    run("a.tif", "--sigma", "10", "--std")
    with rasterio.open("a.denoised.tif") as new, rasterio.open("a.denoised.std.tif") as std:
        for file in (new, std):
            assert (file.crs, file.transform) == tuple(PLACE.values())
            assert_array_equal(file.read_masks() == 0, [HOLE] * 2)
        assert_array_equal(new.read()[:, HOLE], bands[:, HOLE], strict=True)
        assert_allclose(new.read()[:, ~HOLE], wanted(bands), atol=1 if dtype == "uint8" else 0.51)


@pytest.mark.parametrize("kind", ["mask", "alpha"])
def test_pixels_under_a_mask_come_back_as_they_were(kind, run):
    bands = np.where(HOLE, noisy(1, sigma=3) / 20, noisy(1)).astype("u1")
    valid = np.uint8(255) * ~HOLE
    if kind == "mask":
        with created(bands) as file:
            file.write_mask(valid)
    else:
        created(np.stack([bands[0], valid]), alpha="yes").close()
    run("a.tif", "--sigma", "10")
    with rasterio.open("a.denoised.tif") as new:
        assert_array_equal(new.read_masks(1), valid)
        assert_array_equal(new.read(1)[HOLE], bands[0, HOLE])
        assert_allclose(new.read([1])[:, ~HOLE], wanted(bands), atol=1)


def test_a_palette_entry_that_means_no_data_becomes_transparency(run):
    with created(np.where(HOLE, 0, noisy(1)).astype("u1"), nodata=0, photometric="palette") as file:
        file.write_colormap(1, {level: (level, 0, 255 - level) for level in range(256)})
    run("a.tif", "--sigma", "10")
    with rasterio.open("a.denoised.tif") as new:
        assert_array_equal(new.dataset_mask() == 0, HOLE)


def test_a_measured_pixel_never_becomes_missing(run):
    bands = np.rint(noisy(1)).astype("i2")
    created(bands, nodata=80).close()
    run("a.tif", "--sigma", "10")
    with rasterio.open("a.denoised.tif") as new:
        assert_array_equal(new.read() == 80, bands == 80)


def test_another_type_keeps_the_scale_and_drops_stale_statistics(run):
    with created(np.where(HOLE, 255, noisy(1)).astype("u1"), nodata=255) as file:
        file.scales, file.descriptions = [0.5], ["height"]
        file.update_tags(1, STATISTICS_STDDEV=46)
    run("a.tif", "--sigma", "0", "--dtype", "uint16")
    with rasterio.open("a.denoised.tif") as new, rasterio.open("a.tif") as old:
        assert (new.scales, new.descriptions, new.tags(1)) == ((0.5,), ("height",), {})
        assert_array_equal(new.read(masked=True).filled(0), old.read(masked=True).filled(0))


def test_a_type_with_no_room_for_the_missing_level_is_refused(run):
    created(np.where(HOLE, -9999, noisy(1)).astype("i2"), nodata=-9999).close()
    assert "has blanks that uint8" in run("a.tif", "--dtype", "uint8", status=1).err


def test_the_level_survives_zarr_and_streaming(run, monkeypatch):
    bands = np.where(HOLE, -9999, noisy(2)).astype("i2")
    created(bands, nodata=-9999).close()
    monkeypatch.setattr(io, "STREAM_ABOVE", 0)
    run("a.tif", "-o", "b.zarr", "--sigma", "0")
    run("b.zarr", "-o", "c.tif", "--sigma", "10")
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open("c.tif") as new:
        assert_array_equal(new.read_masks() == 0, [HOLE] * 2)
        assert_allclose(new.read()[:, ~HOLE], wanted(bands), atol=0.51)


@pytest.mark.parametrize(("source", "target"), [("a.tif", "b.tif"), ("A.TIF", "out/b.png")])
def test_georeferencing_in_files_beside_the_image_follows_it(source, target, run):
    created(noisy(1).astype("u1"), profile="BASELINE", tfw="YES").close()
    with rasterio.open("a.tif") as file:
        file.stats()
    for end in (".tif", ".tfw", ".tif.aux.xml") * source.isupper():
        Path(f"a{end}").rename(f"A{end.upper()}")
    assert "copied a.tfw" in run(source, "-o", target).err.lower()
    with rasterio.open(target) as file:
        assert (file.crs, file.transform) == tuple(PLACE.values())
        assert "STATISTICS_MEAN" not in file.tags(1)


def test_a_sidecar_in_the_way_is_replaced_only_when_asked(run):
    created(noisy(1)).close()
    Path("a.prj").write_text("new")
    Path("b.prj").write_text("old")
    assert "b.prj exists and differs" in run("a.tif", "-o", "b.tif").err
    assert Path("b.prj").read_text() == "old"
    run("a.tif", "-o", "b.tif", "--overwrite")
    assert Path("b.prj").read_text() == "new"
