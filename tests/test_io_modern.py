"""HEIC, AVIF and JPEG XL."""

import re
import struct
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from command import CLEAN, files, noisy
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from gpdenoise import io
from gpdenoise.io.boxes import box, boxes
from gpdenoise.io.modern.avif import _cropped

SAMPLES = Path(__file__).parents[2] / "shared/data/formats/photos"
SUFFIXES = ["heic", "avif", "jxl"]
ICC = imagecodecs.cms_profile("adobergb")
XMP = b'<x:xmpmeta><rdf:RDF><a tiff:Orientation="6" b="c"/></rdf:RDF></x:xmpmeta>'
Y, X = np.indices((48, 64))
RAMP = np.dstack([40 + 3 * X, 60 + 3 * Y, 200 - X - Y]).astype(np.uint8)


def save(name, samples, bits=8, **options):
    """Losslessly, with each format's own library."""
    if name.endswith("heic"):
        mode = ["L", "LA", "RGB", "RGBA"][np.atleast_3d(samples).shape[2] - 1]
        mode += f";{bits}" * (bits > 8)
        exact = {"quality": -1} | ({"chroma": 444, "matrix_coefficients": 0} if "R" in mode else {})
        size, data = samples.shape[1::-1], samples.tobytes()
        pillow_heif.encode(mode, size, data, name, bit_depth=bits, **exact | options)
    else:
        encode = imagecodecs.avif_encode if name.endswith("avif") else imagecodecs.jpegxl_encode
        Path(name).write_bytes(encode(samples, bitspersample=bits, **options))


def load(name):
    if name.endswith("heic"):
        return np.asarray(pillow_heif.open_heif(name, False, hdr_to_16bit=False))
    decode = imagecodecs.avif_decode if name.endswith("avif") else imagecodecs.jpegxl_decode
    return decode(Path(name).read_bytes())


def described(name):
    """The profile, EXIF and XMP, by another reader than ours where there is one."""
    if name.endswith("jxl"):
        data = Path(name).read_bytes()
        found = dict(boxes(data))
        return imagecodecs.jpegxl_info(data)["iccprofile"], found[b"Exif"][4:], found[b"xml "]
    info = (pillow_heif.open_heif(name) if name.endswith("heic") else Image.open(name)).info
    return info["icc_profile"], info["exif"], info["xmp"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("bits", "samples"), [(8, 3), (10, 3), (12, 4), (10, 1)])
def test_depth_and_alpha_are_kept(run, suffix, bits, samples):
    scale = 2 ** (bits - 8)
    pixels = np.squeeze(np.dstack(noisy(samples)) * scale).astype("u1" if bits == 8 else "u2")
    save(f"a.{suffix}", pixels, bits)
    run(f"a.{suffix}", "--sigma", str(10 * scale))
    result = np.atleast_3d(load(f"a.denoised.{suffix}"))
    assert (result.dtype, result.shape[2]) == (pixels.dtype, samples)
    assert np.std(result[..., :3] / scale - CLEAN[..., None]) < 3
    assert_array_equal(result[..., 3:], np.atleast_3d(pixels)[..., 3:])
    assert io.read(Path(f"a.denoised.{suffix}")).images[0].type_name == f"uint{bits}"
    assert "already made" in run(f"a.{suffix}", "--sigma", str(10 * scale)).err


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_lossless_file_stays_so(run, suffix):
    pixels = np.dstack(noisy(3)).astype(np.uint8)
    save(f"a.{suffix}", pixels)
    run(f"a.{suffix}", "--strength", "0")
    assert_array_equal(load(f"a.denoised.{suffix}"), pixels)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("orientation", [2, 6, 7])
def test_metadata_goes_in_and_out_and_the_picture_stands_as_it_did(run, suffix, orientation):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Model: "Camera"})
    exif[IFD.Exif] = {Base.ISOSpeedRatings: 800}
    Image.fromarray(RAMP).save("a.jpg", exif=exif, icc_profile=ICC, xmp=XMP, quality=100)
    shown = np.asarray(ImageOps.exif_transpose(Image.open("a.jpg")))
    for source, target in (("a.jpg", f"b.{suffix}"), (f"b.{suffix}", f"c.{suffix}")):
        run(source, "-o", target, "--strength", "0")
    run(f"c.{suffix}", "-o", "d.webp", "--strength", "0")
    assert_allclose(ImageOps.exif_transpose(Image.open("d.webp")), shown, atol=8)
    assert_allclose(load(f"c.{suffix}"), shown, atol=8)
    for name in (f"c.{suffix}", "d.webp"):
        (icc, fields, xmp), exif = described(name), Image.Exif()
        exif.load(fields)
        assert icc == ICC
        assert (exif[Base.Model], exif.get_ifd(IFD.Exif)) == ("Camera", {Base.ISOSpeedRatings: 800})
        assert b'Orientation="1" b="c"' in xmp
        assert xmp.count(b"key=") == 2 + (name == "d.webp")


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_a_turn_in_the_boxes_is_made_once(run, suffix):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    if suffix == "heic":
        save("a.heic", RAMP, exif=exif.tobytes())
    else:
        Image.fromarray(RAMP).save("a.avif", exif=exif, quality=100, subsampling="4:4:4")
    run(f"a.{suffix}", "-o", "b.png", "--strength", "0")
    assert_allclose(ImageOps.exif_transpose(Image.open("b.png")), np.rot90(RAMP, -1), atol=4)


def test_a_clean_aperture_is_a_crop_about_the_centre():
    aperture = struct.pack(">8i", 20, 1, 20, 2, -4, 1, 3, 1)
    assert_array_equal(_cropped(RAMP, {b"clap": aperture}), RAMP[22:32, 18:38])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_colours_named_by_codes_are_kept_or_become_a_profile(run, suffix):
    keys = ("color_primaries", "transfer_characteristics")
    codes = dict(zip(keys if suffix == "heic" else ("primaries", "transfer"), (9, 16), strict=True))
    save(f"a.{suffix}", RAMP * np.uint16(4), 10, **codes)
    run(f"a.{suffix}", "--strength", "0")
    assert io.read(Path(f"a.denoised.{suffix}")).images[0].native.colours == (9, 16)
    assert "scaled to 16 bits" in run(f"a.{suffix}", "-o", "b.png", "--strength", "0").err
    assert_allclose(imagecodecs.imread("b.png"), RAMP * 4.0 * 65535 / 1023, atol=1)
    profile = ImageCms.ImageCmsProfile(BytesIO(Image.open("b.png").info["icc_profile"]))
    assert re.search("2100|202.*PeQ", ImageCms.getProfileDescription(profile))


@pytest.mark.parametrize(("suffix", "bits"), [("heic", 10), ("avif", 12), ("jxl", 16)])
def test_16_bits_go_in_as_deep_as_they_can(run, suffix, bits):
    imagecodecs.imwrite("a.png", RAMP * np.uint16(257))
    said = run("a.png", "-o", f"b.{suffix}", "--strength", "0").err
    assert (f"written with {bits} bits" in said) == (bits < 16)
    assert_allclose(load(f"b.{suffix}") * (255 / (2**bits - 1)), RAMP, atol=5)


def test_every_picture_in_a_heic_is_denoised(run):
    file = pillow_heif.HeifFile()
    for plane in noisy(2).astype(np.uint8):
        file.add_frombytes("L", (32, 32), plane.tobytes()).info["thumbnails"] = [16]
    file.save("a.heic", quality=-1)
    assert "dropped the thumbnails" in run("a.heic", "--sigma", "10").err
    results = list(pillow_heif.open_heif("a.denoised.heic"))
    assert [np.std(np.asarray(each) - CLEAN) < 3 for each in results] == [True, True]


def test_jpeg_xl_with_floats_premultiplied_alpha_and_packed_boxes(run):
    alpha = (X / 64)[..., None]
    pixels = np.dstack([RAMP / 255 * alpha, alpha]).astype(np.float16)
    data = imagecodecs.jpegxl_encode(pixels, extrasample="assocalpha", usecontainer=True)
    packed = box(b"brob", b"xml " + imagecodecs.brotli_encode(XMP))
    Path("a.jxl").write_bytes(data + packed + box(b"jumb", b"signed"))
    assert "dropped the 'jumb' box" in run("a.jxl", "--strength", "0").err
    assert_array_equal(load("a.denoised.jxl"), pixels)
    result = io.read(Path("a.denoised.jxl"))
    assert result.images[0].is_premultiplied
    assert b'b="c"' in result.metadata.xmp
    save("b.jxl", np.dstack([RAMP, 4 * X.astype(np.uint8)]))
    assert not io.read(Path("b.jxl")).images[0].is_premultiplied


def test_lossy_jpeg_xl_with_a_profile_keeps_its_colours(run):
    save("a.jxl", RAMP, iccprofile=ICC, distance=0.3)
    run("a.jxl", "-o", "b.png", "--strength", "0", "--dtype", "uint8")
    run("a.jxl", "--strength", "0")
    run("a.denoised.jxl", "-o", "c.png", "--strength", "0", "--dtype", "uint8")
    for name in ("b.png", "c.png"):
        profile = Image.open(name).info.get("icc_profile") or imagecodecs.cms_profile("srgb")
        assert_allclose(
            imagecodecs.cms_transform(imagecodecs.imread(name), profile, ICC), RAMP, atol=8
        )


@pytest.mark.parametrize("suffix", ["avif", "jxl"])
def test_an_animation_is_refused(run, suffix):
    save(f"a.{suffix}", np.stack([RAMP, RAMP[::-1]]))
    assert "is an animation" in run(f"a.{suffix}", status=1).err


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.05, 0.6, 0.98])
def test_a_file_that_is_cut_short_is_refused(run, suffix, share):
    name = f"a.{suffix}"
    save(name, np.dstack(noisy(3)).astype(np.uint8))
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    assert "cannot be read as" in run(name, status=1).err
    assert files() == [name]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_limit_is_checked_before_decoding(run, suffix, monkeypatch):
    save(f"a.{suffix}", RAMP)
    monkeypatch.setattr(io.errors.check_size, "__defaults__", (1000,))
    assert "claims 3,072 pixels" in run(f"a.{suffix}", status=1).err


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_lossy_file_is_compressed_again_only_if_it_changed(run, suffix):
    pixels, exif, name = np.dstack(noisy(3)).astype(np.uint8), Image.Exif(), f"a.{suffix}"
    exif[Base.Orientation] = 6
    if suffix == "heic":  # Its grid of tiles is an item that lies among the boxes.
        file = pillow_heif.from_bytes("RGB", (96, 96), np.tile(pixels, (3, 3, 1)).tobytes())
        file.save(name, quality=70, exif=exif.tobytes(), xmp=XMP, tile_size=64, thumbnails=[32])
    elif suffix == "avif":
        Image.fromarray(pixels).save(name, exif=exif, xmp=XMP, quality=90)
    else:
        save(name, pixels, distance=0.5, usecontainer=False)
    for source, target in ((name, f"b.{suffix}"), (f"b.{suffix}", f"c.{suffix}")):
        said = run(source, "-o", target, "--strength", "0").err
        assert "as it was" in said and "dropped" not in said
        assert "already made" in run(source, "-o", target, "--strength", "0").err
    old, new = io.read(Path(name)), io.read(Path(f"c.{suffix}"))
    assert_array_equal(new.images[0].pixels, old.images[0].pixels)
    assert (new.metadata.exif, new.notes) == (old.metadata.exif, old.notes)
    assert (new.metadata.xmp.count(b"key="), b'b="c"' in new.metadata.xmp) == (2, suffix != "jxl")
    assert "as it was" not in run(name, "--sigma", "10").err


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the samples")
@pytest.mark.parametrize("name", ["sample.heif", "fox.avif", "candle.jxl"])
def test_real_files_take_a_history_in_place(tmp_path, name):
    old, history = io.read(SAMPLES / name), io.History("gpdenoise 1 model=a", "0" * 12)
    io.write(tmp_path / name, replace(old, history=history))
    new = io.read(tmp_path / name)
    assert_array_equal(new.images[0].samples(), old.images[0].samples())
    assert history.settings.encode() in new.metadata.xmp
    assert (tmp_path / name).stat().st_size < (SAMPLES / name).stat().st_size + 4000


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the samples")
@pytest.mark.parametrize("name", ["sample.heif", "fox.avif", "candle.jxl"])
def test_real_files_come_back_alike(tmp_path, name):
    old = io.read(SAMPLES / name)
    (image,) = old.images
    crop = np.s_[300:428, 400:528]
    image = replace(image, pixels=image.pixels[crop], alpha=None)
    io.write(tmp_path / name, replace(old, images=[image]))
    new = io.read(tmp_path / name)
    assert (new.metadata, new.images[0].type_name) == (old.metadata, image.type_name)
    assert np.abs(new.images[0].pixels - image.pixels.astype(float)).mean() < 0.01 * (
        image.white or 1
    )
