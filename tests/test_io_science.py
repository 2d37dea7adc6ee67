"""NIfTI, DICOM and FITS through the command. Each format's own library checks the output."""

import json
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from astropy.io import fits
from command import CLEAN, expected, files, noisy
from numpy.testing import assert_allclose, assert_array_equal

import gpdenoise
from gpdenoise import io

DICOM_SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
AFFINE = np.array([[0, -2, 0, 9], [1, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1.0]])


@pytest.mark.parametrize(
    ("kind", "suffix"), [(nibabel.Nifti1Image, ".nii.gz"), (nibabel.Nifti2Image, ".nii")]
)
def test_nifti_keeps_its_header_and_scaling_and_has_depth_third(kind, suffix, run):
    image = kind(noisy(3).T.astype(np.int16), AFFINE)
    image.header.set_slope_inter(0.5, -100)
    image.header["descrip"] = "mine"
    nibabel.save(image, f"a{suffix}")
    run(f"a{suffix}", "--sigma", "5", "--std")
    old, new, std = (
        nibabel.load(f"a{part}{suffix}") for part in ("", ".denoised", ".denoised.std")
    )
    assert new.header.binaryblock == old.header.binaryblock
    assert (new.dataobj.slope, new.dataobj.inter) == (0.5, -100)
    assert new.header.extensions[0].text.startswith("gpdenoise ")
    wanted = gpdenoise.posterior(old.get_fdata(), 5, axes="XYZ", model="fast")
    assert_allclose(new.get_fdata(), wanted.mean, atol=0.251)
    assert_allclose(std.get_fdata(), wanted.std, rtol=1e-5)
    assert_array_equal(std.affine, AFFINE)


def test_nifti_becomes_a_tiff_in_its_own_units_but_nothing_becomes_nifti(run):
    image = nibabel.Nifti1Image(noisy(2, 3).T.astype(np.int16), AFFINE)
    image.header.set_slope_inter(2, 1)
    nibabel.save(image, "a.nii")
    assert "dropped the NIfTI header" in run("a.nii", "-o", "b.tif", "--sigma", "0").err
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.series[0].axes == "TZYX"
        assert_array_equal(tiff.asarray(), nibabel.load("a.nii").get_fdata().T)
    assert "has no NIfTI header" in run("b.tif", "-o", "c.nii", status=1).err


def write_slice(name, pixels, depth, series="1.2.3", **tags):
    dataset = pydicom.dcmread(DICOM_SAMPLES / "CT_small.dcm")
    dataset.set_pixel_data(pixels.astype(np.int16), "MONOCHROME2", 12)
    dataset.SeriesInstanceUID, dataset.ImagePositionPatient = series, [0, 0, depth]
    dataset.update(tags)
    Path(name).parent.mkdir(exist_ok=True)
    dataset.save_as(name)


def test_a_dicom_series_is_one_volume_and_becomes_one_new_series(run):
    volume, names = noisy(4).astype(np.int16), ["in/IM3", "in/1.2.7", "in/b.DCM", "in/a"]
    for depth, name in enumerate(names):
        write_slice(name, volume[depth], depth)
    write_slice("in/other", volume[0], 1.5, series="1.2.4")
    run("in")
    Path("in.denoised/a").unlink()
    records = json.loads(run("in", "--json").out)
    assert [record["input"] for record in records if "skipped" not in record] == ["in/a"]

    old = [pydicom.dcmread(name) for name in [*names, "in/other"]]
    new = [pydicom.dcmread(name.replace("in", "in.denoised")) for name in [*names, "in/other"]]
    wanted = expected(volume - 1024.0, None, axes="ZYX") + 1024
    assert_allclose([dataset.pixel_array for dataset in new[:4]], wanted, atol=0.501)
    series = [dataset.SeriesInstanceUID for dataset in new]
    assert len(set(series[:4])) == 1
    assert len({*series, "1.2.3", "1.2.4"}) == 4
    assert len({dataset.SOPInstanceUID for dataset in old + new}) == 10
    assert new[0].file_meta.MediaStorageSOPInstanceUID == new[0].SOPInstanceUID
    assert new[0].ImageType == ["DERIVED", "PRIMARY", "AXIAL"]
    changed = {element.keyword for element in new[0] if old[0].get(element.tag) != element}
    uids = {"SOPInstanceUID", "SeriesInstanceUID"}
    assert changed == {"PixelData", "ImageType", "DerivationDescription", *uids}


def test_dicom_keeps_its_padding_and_bits_and_drops_its_icon(run):
    pixels = (noisy() + 1875).clip(0, 2047)
    pixels[:, :3] = -2000
    write_slice("a.dcm", pixels, 0, IconImageSequence=[pydicom.Dataset()])
    assert "cannot hold float32" in run("a.dcm", "--dtype", "float32", status=1).err
    assert "dropped the IconImageSequence" in run("a.dcm", "--sigma", "10").err
    new = pydicom.dcmread("a.denoised.dcm")
    assert "IconImageSequence" not in new
    assert_array_equal(new.pixel_array[:, :3], -2000)
    assert_allclose(new.pixel_array[:, 3:], CLEAN[:, 3:] + 1875, atol=20)


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("MR_small_jpeg_ls_lossless", "MR_small"),
        ("MR_small_bigendian", "MR_small"),
        ("MR_small_implicit", "MR_small"),
        ("SC_rgb_jpeg_gdcm", "SC_rgb_rle"),
        ("SC_rgb_rle_2frame", "SC_rgb_rle_2frame"),
        ("SC_ybr_full_422_uncompressed", "SC_ybr_full_422_uncompressed"),
    ],
)
def test_dicom_encodings_come_back_with_their_pixels(name, twin, tmp_path):
    io.write(tmp_path / "a.dcm", io.read(DICOM_SAMPLES / f"{name}.dcm"))
    assert_array_equal(
        pydicom.dcmread(tmp_path / "a.dcm").pixel_array,
        pydicom.dcmread(DICOM_SAMPLES / f"{twin}.dcm").pixel_array,
    )


def test_dicom_without_an_image_is_refused():
    with pytest.raises(io.FileError, match="report, plan"):
        io.read(DICOM_SAMPLES / "rtplan.dcm")


def test_fits_denoises_only_the_science_and_keeps_its_checksums_true(run):
    frame = noisy().astype(np.float32)
    frame[3, 3] = np.nan
    science = fits.ImageHDU(frame, fits.Header({"CRVAL1": 83.6, "CTYPE1": "RA---TAN"}), "SCI")
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    others = [fits.ImageHDU(frame, name="ERR"), fits.ImageHDU(frame, name="SKY"), table]
    fits.HDUList([fits.PrimaryHDU(), science, *others]).writeto("a.fits.gz", checksum=True)
    assert "ERR copied unchanged" in run("a.fits.gz", "--sigma", "10").err
    with (
        warnings.catch_warnings(action="error"),
        fits.open("a.fits.gz") as old,
        fits.open("a.denoised.fits.gz", checksum=True) as new,
    ):
        assert_array_equal(new["SCI"].data, expected(frame))
        assert (new["SCI"].header["CRVAL1"], new["SCI"].verify_checksum()) == (83.6, 1)
        assert new["SCI"].header["HISTORY"][0].startswith("gpdenoise ")
        assert fits.FITSDiff(old, new, ignore_hdus=["SCI"]).identical


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(("slope", "intercept"), [(0.25, 1000), (1, 32768)])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_fits_keeps_its_scaling_and_blanks(kind, slope, intercept, dtype, run):
    stored = noisy().astype(np.int16)
    stored[5, 5] = -999
    hdu = kind(stored)
    hdu.header.update(BSCALE=slope, BZERO=intercept, BLANK=-999)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto("a.fits")
    run("a.fits", "--sigma", str(10 * slope), *["--dtype", dtype] * (dtype == "float32"))
    wanted = expected(np.where(stored == -999, np.nan, stored))
    with fits.open("a.denoised.fits", do_not_scale_image_data=True) as (_, new):
        assert type(new) is kind
        assert new.data.dtype.name == dtype
        scaling = [new.header.get(keyword) for keyword in ("BSCALE", "BZERO", "BLANK")]
        if dtype == "int16":
            assert scaling == [slope, intercept, -999]
            assert_allclose(new.data, np.nan_to_num(wanted, nan=-999), atol=0.51)
        else:
            assert not any(scaling[1:])
            assert_allclose(new.data, wanted * slope + intercept, atol=0.01)


def test_a_bayer_frame_is_denoised_by_colour_site(run):
    levels = np.tile([[100, 400], [420, 900]], (32, 32))[:63, :61]
    frame = np.random.default_rng(0).normal(levels, 10).astype(np.uint16)
    fits.writeto("a.fit", frame, fits.Header({"BAYERPAT": "RGGB"}))
    run("a.fit", "--sigma", "10")
    result = fits.getdata("a.denoised.fit")
    assert result.dtype == np.uint16
    assert_array_equal(result[::2, ::2], np.rint(expected(frame[::2, ::2])))
    assert np.std(result - levels) < 3


def test_fits_with_a_damaged_extension_is_refused(run):
    fits.HDUList([fits.PrimaryHDU(noisy()), fits.ImageHDU(noisy(), name="ERR")]).writeto("a.fits")
    whole = Path("a.fits").read_bytes()
    for length in (len(whole) - 5000, whole.index(b"XTENSION") + 100):
        Path("a.fits").write_bytes(whole[:length])
        assert "cannot be read as FITS" in run("a.fits", status=1).err
    assert files() == ["a.fits"]
