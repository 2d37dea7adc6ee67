"""WebP, BMP, PNM and .npy through the command."""

import struct
from pathlib import Path
from xml.dom import minidom

import imagecodecs
import numpy as np
import pytest
import tifffile
from command import CLEAN, expected, files, in_8_bits, noisy, save
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms
from PIL.ExifTags import Base

ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RGBA = np.moveaxis(noisy(4), 0, 2).astype(np.uint8, order="C")
RGBA[:4, :, 3] = 0
DENOISED = np.dstack([in_8_bits(expected(RGBA[..., :3]), RGBA), RGBA[..., 3]])


def test_lossless_webp_keeps_its_alpha_and_metadata(run):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    xmp = b'<rdf:RDF xmlns:rdf="urn:rdf"><title>mine</title></rdf:RDF>'
    save("a.webp", RGBA, lossless=True, exact=True, icc_profile=ICC, exif=exif, xmp=xmp)
    run("a.webp", "--sigma", "10")
    run("a.denoised.webp", "--sigma", "0", "-o", "b.webp")
    with Image.open("b.webp") as written:
        assert_array_equal(written, DENOISED)
        assert (written.info["icc_profile"], written.getexif()[Base.Orientation]) == (ICC, 6)
        title, history = minidom.parseString(written.info["xmp"]).documentElement.childNodes
    assert title.firstChild.data == "mine"
    assert history.getAttribute("gpdenoise:History").count("model=fast") == 2


def test_lossy_webp_stays_lossy_and_animations_are_refused(run):
    save("a.webp", RGBA[..., :3])
    run("a.webp")
    assert b"VP8 " in Path("a.denoised.webp").read_bytes()
    save("b.webp", RGBA, save_all=True, append_images=[Image.fromarray(RGBA // 2)])
    assert "is an animation" in run("b.webp", status=1).err


@pytest.mark.parametrize("samples", [3, 4])
def test_bmp_keeps_alpha_resolution_and_profile(samples, run):
    save("a.png", RGBA[..., :samples], icc_profile=ICC, dpi=(300, 150))
    run("a.png", "-o", "b.bmp", "--sigma", "0")
    run("b.bmp", "--sigma", "10")
    with Image.open("b.denoised.bmp") as written:
        assert_array_equal(written, DENOISED[..., :samples])
        assert np.rint(written.info["dpi"]).tolist() == [300, 150]
    data = Path("b.denoised.bmp").read_bytes()
    start, length = struct.unpack_from("<II", data, 14 + 112)
    assert (data[70:74][::-1], data[14 + start :], length) == (b"MBED", ICC, len(ICC))


def test_metadata_that_a_format_cannot_hold_is_named(run):
    save("a.png", RGBA[..., :3], icc_profile=ICC, dpi=(300, 300))
    assert "dropped the ICC profile; dropped the resolution" in run("a.png", "-o", "b.ppm").err


@pytest.mark.parametrize("peak", [65535, 1500])
def test_ppm_keeps_its_depth_maximum_and_comments(peak, run):
    pixels = (RGBA[..., :3].astype(int) * 9).clip(0, peak).astype(">u2")
    Path("a.ppm").write_bytes(b"P6\n# mine\n32 32 %d\n" % peak + pixels.tobytes())
    run("a.ppm", "--sigma", "90")
    kind, comment, history, size, top, data = Path("a.denoised.ppm").read_bytes().split(b"\n", 5)
    assert (kind, comment, size, int(top)) == (b"P6", b"# mine", b"32 32", peak)
    assert history.startswith(b"# gpdenoise ")
    assert_array_equal(
        np.frombuffer(data, ">u2"), np.rint(expected(pixels, 90)).clip(0, peak).ravel()
    )


def test_plain_pgm_is_read(run):
    Path("a.pgm").write_text("P2 3 2 255\n10 20 30 # a row\n40 50 60\n")
    run("a.pgm", "--sigma", "0")
    assert np.asarray(Image.open("a.denoised.pgm")).tolist() == [[10, 20, 30], [40, 50, 60]]


@pytest.mark.parametrize(("dtype", "order"), [(">i2", "C"), ("f4", "F"), ("f8", "C")])
def test_npy_keeps_its_type_and_order(dtype, order, run):
    stack = noisy(2).astype(dtype, order=order)
    np.save("a.npy", stack)
    run("a.npy", "--sigma", "10", "--std")
    result, wanted = np.load("a.denoised.npy"), expected(stack)
    assert (result.dtype, result.flags[order]) == (stack.dtype, True)
    assert_array_equal(result, wanted if "f" in dtype else np.rint(wanted))
    assert np.load("a.denoised.std.npy").dtype == np.float32


def test_npy_without_evident_axes_asks_for_them(run):
    stack = np.stack([RGBA[..., :3]] * 2).astype(">u2")
    np.save("a.npy", stack)
    assert "give --axes" in run("a.npy", status=1).err
    run("a.npy", "--axes", "TYXS", "--sigma", "10", "-o", "b.tif")
    with tifffile.TiffFile("b.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages.first.photometric.name) == ("TYXS", "RGB")
        assert_array_equal(tiff.asarray()[1], np.rint(expected(RGBA[..., :3])))
    np.save("c.npy", stack[0])
    run("c.npy", "--sigma", "0", "-o", "c.png")
    assert_array_equal(imagecodecs.imread("c.png"), stack[0])


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "unusual samples"),
        (np.ones((4, 4), bool), "nothing to denoise"),
        (np.ones(4), "needs rows and columns"),
    ],
)
def test_npy_that_is_no_image_is_refused(array, message, run):
    np.save("a.npy", array)
    assert message in run("a.npy", status=1).err
    assert files() == ["a.npy"]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_the_fill_under_transparent_pixels_is_not_data(name, run):
    is_clear = np.indices((32, 32)).sum(0) % 12 == 0
    pixels = np.dstack([*noisy(3, sigma=5), np.full((32, 32), 255)]).astype(np.uint8)
    pixels[is_clear] = 255, 0, 255, 0
    save(name, pixels, lossless=True, exact=True)
    run(name, "-o", "b.png")
    result = np.array(Image.open("b.png"))
    assert_array_equal(result[is_clear], pixels[is_clear])
    assert np.std((result[..., :3] - CLEAN[..., None])[~is_clear]) < 2.5
