"""NIfTI, DICOM and FITS through the command. Each format's own library checks the output."""

import gzip
import json
import warnings
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from astropy.io import fits
from command import CLEAN, expected, files, noisy
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid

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
    derivation = {"ImageType", "DerivationDescription", "SourceImageSequence"}
    assert changed == {"PixelData", "SeriesNumber", "SeriesDescription", *uids, *derivation}
    assert new[0].SourceImageSequence[0].ReferencedSOPInstanceUID == old[0].SOPInstanceUID
    run(names[0], "-o", "alone.dcm")
    assert pydicom.dcmread("alone.dcm").SOPInstanceUID != new[0].SOPInstanceUID


def test_a_repaired_slice_outdates_its_neighbours(run):
    volume = noisy(3).astype(np.int16)
    for depth in range(3):
        write_slice(f"in/{depth}.dcm", volume[depth], depth)
    whole = Path("in/1.dcm").read_bytes()
    Path("in/1.dcm").write_bytes(whole[:-500])
    run("in", "--sigma", "10", status=1)
    Path("in/1.dcm").write_bytes(whole)
    assert run("in", "--sigma", "10", status=1).err.count("other data; add --overwrite") == 2
    wanted = expected(volume, axes="ZYX")[1]
    assert_allclose(pydicom.dcmread("in.denoised/1.dcm").pixel_array, wanted, atol=0.501)


@pytest.mark.parametrize(("value", "limit"), [(-2000, -1500), (-1500, -2000)])
def test_a_range_of_padding_comes_back_as_it_was(value, limit, run):
    pixels = noisy().astype(np.int16)
    pixels[:, :3] = np.linspace(-2000, -1500, 96).reshape(32, 3)
    write_slice("a.dcm", pixels, 0, PixelPaddingValue=value)
    dataset = pydicom.dcmread("a.dcm")
    dataset.add_new("PixelPaddingRangeLimit", "SS", limit)
    dataset.save_as("a.dcm")
    run("a.dcm", "--sigma", "10")
    result = pydicom.dcmread("a.denoised.dcm").pixel_array
    assert_array_equal(result[:, :3], pixels[:, :3])
    assert_allclose(result[:, 3:], expected(np.ma.masked_less(pixels, -1000))[:, 3:], atol=0.51)


def test_frames_with_their_own_rescales_are_denoised_in_real_units(run):
    slopes, intercepts = np.reshape([[0.5, 1, 0.125], [0, -50, 20]], (2, 3, 1, 1))
    stored, groups = np.rint((noisy(3) - intercepts) / slopes), []
    for depth in range(3):
        group, scaling, plane = (pydicom.Dataset() for _ in range(3))
        scaling.RescaleSlope, scaling.RescaleIntercept = slopes.flat[depth], intercepts.flat[depth]
        plane.ImagePositionPatient = [0, 0, depth]
        group.PixelValueTransformationSequence, group.PlanePositionSequence = [scaling], [plane]
        groups.append(group)
    write_slice("a.dcm", stored, 0, PerFrameFunctionalGroupsSequence=groups)
    run("a.dcm", "--sigma", "10")
    run("a.dcm", "--sigma", "10", "-o", "b.tif")
    wanted = expected(stored * slopes + intercepts, axes="ZYX")
    result = pydicom.dcmread("a.denoised.dcm").pixel_array * slopes + intercepts
    assert_allclose(result, wanted, atol=0.51)
    assert_allclose(tifffile.imread("b.tif"), wanted, atol=0.01)


def test_monochrome1_looks_the_same_in_other_formats(run):
    dataset = pydicom.dcmread(DICOM_SAMPLES / "MR_small.dcm")
    dataset.set_pixel_data(CLEAN.astype(np.uint8), "MONOCHROME1", 8)
    dataset.save_as("a.dcm")
    for name in ("b.tif", "b.png"):
        run("a.dcm", "--sigma", "0", "-o", name)
        assert_array_equal(Image.open(name), 255 - CLEAN)


@pytest.mark.parametrize(
    ("syntax", "encode", "colour", "dtype"),
    [
        (uid.HTJ2KLossless, imagecodecs.htj2k_encode, "MONOCHROME2", "u2"),
        (uid.HTJ2KLosslessRPCL, imagecodecs.htj2k_encode, "MONOCHROME2", "i2"),
        (uid.HTJ2K, imagecodecs.htj2k_encode, "YBR_RCT", "u1"),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, "YBR_RCT", "u2"),
        (uid.JPEG2000, imagecodecs.jpeg2k_encode, "RGB", "u2"),
    ],
)
def test_every_kind_of_jpeg_2000_is_read(syntax, encode, colour, dtype, tmp_path):
    is_grey, (low, high) = "MONO" in colour, (np.iinfo(dtype).min, np.iinfo(dtype).max)
    pixels = np.random.default_rng(0).integers(low, high, (32, 32, 3)[: 3 - is_grey], dtype)
    dataset = pydicom.dcmread(DICOM_SAMPLES / "MR_small.dcm")
    dataset.set_pixel_data(pixels, colour if is_grey else "RGB", 8 * pixels.itemsize)
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = colour, syntax
    options = {}
    if encode is imagecodecs.jpeg2k_encode:
        options = {"codecformat": "j2k", "mct": colour != "RGB"}
    dataset.PixelData = pydicom.encaps.encapsulate([encode(pixels, reversible=True, **options)])
    dataset["PixelData"].VR = "OB"
    dataset.save_as(tmp_path / "a.dcm")
    io.write(tmp_path / "b.dcm", io.read(tmp_path / "a.dcm"))
    assert_array_equal(pydicom.dcmread(tmp_path / "b.dcm").pixel_array, pixels, strict=True)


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


@pytest.mark.parametrize("wrap", [lambda data: data[132:], gzip.compress], ids=["bare", "gzip"])
def test_dicom_is_read_without_its_preamble_or_zipped(wrap, tmp_path):
    (tmp_path / "a").write_bytes(wrap((DICOM_SAMPLES / "MR_small.dcm").read_bytes()))
    io.write(tmp_path / "b", io.read(tmp_path / "a"))
    assert_array_equal(
        pydicom.dcmread(tmp_path / "b").pixel_array,
        pydicom.dcmread(DICOM_SAMPLES / "MR_small.dcm").pixel_array,
    )


@pytest.mark.parametrize("name", ["rtplan", "rtdose", "liver_1frame"])
def test_dicom_that_is_no_scan_is_refused(name):
    with pytest.raises(io.FileError, match="report, plan, dose"):
        io.read(DICOM_SAMPLES / f"{name}.dcm")


def frames(*kinds):
    random = np.random.default_rng(0)
    for kind in kinds:
        if kind == "image":
            image = random.normal(CLEAN, 10).astype("f4")
            yield image
        elif kind == "mask":
            yield random.choice(np.int16([0, 4, 16]), CLEAN.shape, p=[0.9, 0.05, 0.05])
        elif kind == "variance":
            yield image / 1.5 + 25
        else:
            yield random.normal(CLEAN, {"smooth": 0.3, "unknown": 10}[kind]).astype("f4")


@pytest.mark.parametrize("hdu", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(
    ("kinds", "names"),
    [
        ("image mask variance", ""),
        ("image variance", ""),
        ("image smooth", ""),
        ("mask image", ""),
        ("image mask unknown image mask unknown", ""),
        ("image image image", ""),
        ("image image image image", "S1 S2 N1 N2"),
        ("image image unknown unknown", "LEFT RIGHT SKY IVAR"),
        ("image unknown unknown unknown", "IMAGE ERRS NPIX WMAP"),
        ("image unknown image unknown", "CHIP1.INT1 CHIP1.ERR CHIP2.INT1 CHIP2.ERR"),
    ],
)
def test_every_detector_is_science_and_nothing_else_is(kinds, names, hdu, tmp_path):
    hdus = [hdu(frame) for frame in frames(*kinds.split())]
    for extension, name in zip(hdus, names.split(), strict=False):
        extension.name = name
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    places = [at for at, kind in enumerate(kinds.split(), 1) if kind == "image"]
    found = [image.pixels for image in io.read(tmp_path / "a.fits").images]
    assert_array_equal(found, [fits.getdata(tmp_path / "a.fits", at) for at in places])


@pytest.mark.parametrize("suffix", [".nii", ".fits"])
@pytest.mark.parametrize(("dtype", "step"), [("uint16", 0.01), ("int32", 0.01), ("uint8", 0.63)])
def test_another_integer_type_keeps_the_scaled_values(dtype, step, suffix, run):
    stored = np.rint((noisy() - 125) * 100).astype(np.int16)
    if suffix == ".nii":
        image = nibabel.Nifti1Image(stored, AFFINE)
        image.header.set_slope_inter(0.01, 484)
        nibabel.save(image, "a.nii")
    else:
        stored[5, 5] = -32768
        hdu = fits.PrimaryHDU(stored)
        hdu.header.update(BSCALE=0.01, BZERO=484, BLANK=-32768)
        hdu.writeto("a.fits")
    run(f"a{suffix}", "--sigma", "0", "--dtype", dtype)
    read = fits.getdata if suffix == ".fits" else lambda name: nibabel.load(name).get_fdata()
    assert_allclose(read(f"a.denoised{suffix}"), read(f"a{suffix}"), atol=0.51 * step)
    assert (
        io.read(Path(f"a.denoised{suffix}")).images[0].pixels.itemsize == np.dtype(dtype).itemsize
    )


@pytest.mark.parametrize("thin_axis", [0, 1])
@pytest.mark.parametrize("slices", [1, 2])
def test_a_thin_volume_is_denoised_in_its_wide_plane(slices, thin_axis, run):
    volume = np.moveaxis(noisy(slices), 0, thin_axis).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(volume, AFFINE), "a.nii")
    run("a.nii")
    result = np.moveaxis(nibabel.load("a.denoised.nii").get_fdata(), thin_axis, 0)
    assert np.std(result - CLEAN) < 3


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
    assert np.std(result - levels) < 2


def test_fits_with_a_damaged_extension_is_refused(run):
    fits.HDUList([fits.PrimaryHDU(noisy()), fits.ImageHDU(noisy(), name="ERR")]).writeto("a.fits")
    whole = Path("a.fits").read_bytes()
    for length in (len(whole) - 5000, whole.index(b"XTENSION") + 100):
        Path("a.fits").write_bytes(whole[:length])
        assert "cannot be read as FITS" in run("a.fits", status=1).err
    assert files() == ["a.fits"]
