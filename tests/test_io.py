"""PNG, JPEG, and what all formats share. Other libraries' readers check what is written."""

import struct
import zlib
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from gpdenoise import io
from gpdenoise.io.pillow import NOT_COMPRESSED_AGAIN

SAMPLES = Path(__file__).parents[2] / "shared" / "data" / "formats"
SAMPLE_FILES = [
    path
    for kind in ("jpeg", "ome-tiff", "png", "tiff")
    for path in sorted(SAMPLES.glob(f"{kind}/*"))
]
BILEVEL = {"basi0g01.png", "basn0g01.png", "fax4.tiff"}
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><dc:title>caf\xc3\xa9</dc:title></x:xmpmeta>'
RAMP = (np.indices((12, 16, 3)) * np.reshape([5, 5, 40], (3, 1, 1, 1))).sum(0).astype(np.uint8)


def copy(source, target):
    document = io.convert(io.read(source), io.format_of(target))
    io.write(target, document)
    return document.notes


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


@pytest.mark.parametrize("source", SAMPLE_FILES, ids=lambda path: path.name)
def test_sample_files_come_back_or_are_refused(source, tmp_path):
    if source.name in BILEVEL:
        with pytest.raises(io.FileError, match="nothing to denoise"):
            io.read(source)
        return
    notes = copy(source, tmp_path / source.name)
    before, after = io.read(source), io.read(tmp_path / source.name)
    assert after.metadata == before.metadata
    assert after.native == before.native or "dropped the bKGD chunk" in notes
    for old, new in zip(before.images, after.images, strict=True):
        assert (new.axes, new.type_name, new.colour) == (old.axes, old.type_name, old.colour)
        error = np.abs(new.samples().astype(float) - old.samples()).mean()
        assert error <= (2 if before.format is io.JPEG else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 2), (5, 7, 3), (5, 7, 4), (1, 1, 3)])
def test_png_keeps_depth_and_alpha(shape, dtype, suffix, tmp_path):
    samples = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(samples))
    assert copy(tmp_path / "a.png", tmp_path / f"b{suffix}") == []
    assert_array_equal(imagecodecs.imread(tmp_path / f"b{suffix}"), samples, strict=True)
    (image,) = io.read(tmp_path / f"b{suffix}").images
    assert (image.alpha is not None) == (shape[2:] in ((2,), (4,)))


@pytest.mark.parametrize("target", ["b.png", "b.jpg", "b.tif"])
@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.tif"])
def test_shared_metadata_survives_every_conversion(source, target, tmp_path):
    exif = Image.Exif()
    exif.update({Base.Orientation: 6, Base.Make: "Maker"})
    exif[IFD.Exif] = {Base.ISOSpeedRatings: 6400}
    exif[IFD.GPSInfo] = {1: "N"}
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    if source == "a.tif":
        exif[Base.XMLPacket] = XMP
    Image.fromarray(RAMP).save(
        tmp_path / source,
        icc_profile=ICC,
        exif=exif.tobytes(),
        xmp=XMP,
        dpi=(300, 150),
        pnginfo=text,
    )
    assert set(copy(tmp_path / source, tmp_path / target)) <= {NOT_COMPRESSED_AGAIN}
    assert io.read(tmp_path / target).images[0].pixels.shape == RAMP.shape
    with Image.open(tmp_path / target) as written:
        found = written.getexif()
        assert (found[Base.Orientation], found[Base.Make]) == (6, "Maker")
        assert found.get_ifd(IFD.Exif) == {Base.ISOSpeedRatings: 6400}
        assert found.get_ifd(IFD.GPSInfo) == {1: "N"}
        assert (written.info["icc_profile"], written.info["xmp"]) == (ICC, XMP)
        assert [round(float(dpi)) for dpi in written.info["dpi"]] == [300, 150]


def test_png_text_is_kept_or_named(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "plain")
    text.add_itxt("Author", "作者", zip=True)
    text.add(b"prVW", b"a private preview")
    Image.fromarray(RAMP).save(tmp_path / "a.png", pnginfo=text)
    assert copy(tmp_path / "a.png", tmp_path / "b.png") == ["dropped the prVW chunk"]
    assert Image.open(tmp_path / "b.png").text == {"Title": "plain", "Author": "作者"}
    assert "dropped the text 'Title'" in copy(tmp_path / "a.png", tmp_path / "b.jpg")


@pytest.mark.parametrize(("palette", "mode"), [([9, 9, 9, 70, 70, 70], "LA"), (range(6), "RGBA")])
def test_png_palette_becomes_its_colours(palette, mode, tmp_path):
    indexed = Image.fromarray(np.eye(4, dtype=np.uint8))
    indexed.putpalette(list(palette))
    indexed.save(tmp_path / "a.png", transparency=1)
    copy(tmp_path / "a.png", tmp_path / "b.png")
    expected = Image.open(tmp_path / "a.png").convert("RGBA").convert(mode)
    assert_array_equal(Image.open(tmp_path / "b.png"), expected)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_is_written_finely(mode, tmp_path):
    Image.fromarray(RAMP).convert(mode).save(tmp_path / "a.jpg", quality=60, comment="kept")
    document = io.read(tmp_path / "a.jpg")
    document.images = [image.holding(image.pixels // 2) for image in document.images]
    io.write(tmp_path / "b.jpg", document)
    before, after = Image.open(tmp_path / "a.jpg"), Image.open(tmp_path / "b.jpg")
    assert (after.mode, after.info["comment"]) == (mode, b"kept")
    assert max(after.quantization[0]) <= 12  # the coarsest step at quality 95
    assert JpegImagePlugin.get_sampling(after) == (0 if mode == "RGB" else -1)
    assert np.abs(np.asarray(after, float) - np.asarray(before) // 2).mean() < 1


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "L", {}),
        ("a.jpg", "RGB", {"progressive": True}),
        ("a.jpg", "RGB", {"keep_rgb": True, "restart_marker_rows": 1}),
        ("a.jpg", "CMYK", {}),
        ("a.webp", "RGB", {}),
        ("a.webp", "RGBA", {}),
    ],
)
def test_a_lossy_file_is_compressed_again_only_if_that_is_nearer(name, mode, options, tmp_path):
    grain = np.random.default_rng(0).integers(60, 120, (64, 64, 4), np.uint8)
    picture = Image.fromarray(grain).convert(mode)
    picture.save(tmp_path / name, quality=60, icc_profile=ICC, xmp=XMP, **options)
    document, target = io.read(tmp_path / name), tmp_path / f"new {name}"
    (image,) = document.images
    for step, is_kept in ((0, True), (1, True), (100, False)):
        pixels = image.pixels.copy()
        pixels[9, 9] += step
        document.images = [image.holding(pixels)]
        io.write(target, document, overwrite=True)
        with Image.open(target) as new:
            assert np.array_equal(new, Image.open(tmp_path / name)) == is_kept
            assert (new.info["icc_profile"], new.info["xmp"]) == (ICC, XMP)
        assert (target.stat().st_size == (tmp_path / name).stat().st_size) == is_kept


def test_no_copy_of_the_noisy_picture_stays_in_a_jpeg(tmp_path):
    buffer = BytesIO()
    Image.fromarray(RAMP[:3]).save(buffer, "JPEG")
    small = buffer.getvalue()
    exif = b"Exif\0\0II*\0" + struct.pack("<IH HHII I", 8, 1, Base.Orientation, 3, 1, 6, 26)
    exif += struct.pack("<H HHII HHII I", 2, 513, 4, 1, 56, 514, 4, 1, len(small), 0) + small
    caption = b"8BIM\x04\x04\0\0\0\0\0\x07\x1c\x02\x78\0\x02hi\0"
    photoshop = b"Photoshop 3.0\0" + caption + b"8BIM\x04\x0c\0\0" + len(small).to_bytes(4) + small
    Image.fromarray(RAMP).save(
        tmp_path / "a.jpg",
        exif=exif,
        xmp=b"<a><xmp:Thumbnails>base64</xmp:Thumbnails></a>",
        extra=b"\xff\xed" + (len(photoshop) + 2).to_bytes(2) + photoshop,
    )
    with (tmp_path / "a.jpg").open("ab") as file:
        file.write(small)
    notes = " ".join(copy(tmp_path / "a.jpg", tmp_path / "b.jpg"))
    for name in ("EXIF thumbnail", "XMP thumbnail", "Photoshop thumbnail", "what follows"):
        assert name in notes
    data, written = (tmp_path / "b.jpg").read_bytes(), Image.open(tmp_path / "b.jpg")
    assert small[-20:] not in data
    assert caption in data
    assert written.info["xmp"] == b"<a></a>"
    assert written.getexif()[Base.Orientation] == 6
    assert not written.getexif().get_ifd(IFD.IFD1)


def test_pillows_limit_on_pixels_neither_applies_nor_changes(tmp_path, monkeypatch):
    Image.fromarray(RAMP).save(tmp_path / "a.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    copy(tmp_path / "a.jpg", tmp_path / "b.jpg")
    assert Image.MAX_IMAGE_PIXELS == 10


def test_animations_are_refused(tmp_path):
    frames = [Image.fromarray(RAMP), Image.fromarray(RAMP // 2)]
    frames[0].save(tmp_path / "a.png", save_all=True, append_images=frames[1:])
    with pytest.raises(io.FileError, match="is an animation"):
        io.read(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_huge_header_is_refused(name, tmp_path):
    path = tmp_path / name
    Image.fromarray(RAMP).save(path)
    data = path.read_bytes()
    if name == "a.png":
        header = chunk(b"IHDR", struct.pack(">II", 60000, 60000) + data[24:29])
        path.write_bytes(data[:8] + header + data[33:])
    elif name == "a.jpg":
        path.write_bytes(data.replace(b"\x08\0\x0c\0\x10", struct.pack(">BHH", 8, 60000, 60000)))
    else:
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength"):
                tiff.pages.first.tags[tag].overwrite(60000)
    with pytest.raises(io.FileError, match="claims 3,600,000,000 pixels"):
        io.read(path)


@pytest.mark.parametrize(
    ("samples", "photometric", "target", "message"),
    [
        (np.ones((4, 5), "u2"), "minisblack", "b.jpg", "JPEG cannot hold uint16.*--dtype uint8"),
        (np.ones((4, 5), "f4"), "minisblack", "b.png", "PNG cannot hold float32"),
        (np.ones((2, 4, 5), "u1"), "minisblack", "b.png", "several planes"),
        (np.ones((5, 5, 4), "u1"), "separated", "b.png", "channels that PNG cannot hold"),
        (np.ones((5, 5, 4), "u1"), "rgb", "b.jpg", "has transparency"),
    ],
)
def test_conversions_that_lose_data_are_refused(samples, photometric, target, message, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric=photometric)
    with pytest.raises(io.FileError, match=message):
        copy(tmp_path / "a.tif", tmp_path / target)
    assert [path.name for path in tmp_path.iterdir()] == ["a.tif"]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_values_are_rounded_and_saturated(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    source = io.picture(np.array([[0, 1, 2, 0]], dtype))
    image = source.holding(np.array([[-1e30, 1.1, 1.9, 1e30]], "f4"))
    assert image.pixels.dtype == dtype
    # A float cannot reach the very top of 64 bits.
    assert image.pixels[0].tolist() == [low, 1, 2, pytest.approx(high, rel=1e-15, abs=0)]


def test_a_sky_in_8_bits_keeps_its_local_means_and_shows_no_pattern():
    sky = np.linspace(100, 103, 256, dtype="f4")[:, None, None] * np.ones((256, 3), "f4")
    source = np.rint(sky + np.random.default_rng(0).normal(0, 3, (256, 256, 1))).astype("u1")
    sky[:, :32] = source[:, :32]  # an exact region
    error = io.picture(source).holding(sky).pixels - sky
    assert np.abs(error).max() < 1
    assert not error[:, :32].any()
    assert not np.ptp(error, axis=2).any()
    means = error[..., 0].reshape(32, 8, 32, 8).mean((1, 3))
    assert np.sqrt(np.mean(means**2)) < 0.03  # Rounding to the nearest gives 0.27.
    power = np.abs(np.fft.fft2(error[..., 0])) ** 2
    assert power.max() < 0.005 * power.sum()


def test_white_stays_white_between_unsigned_types():
    image = io.picture(np.array([[[255, 128]]], np.uint8))
    assert image.holding(image.pixels, "uint16").samples().tolist() == [[[65535, 128 * 257]]]
    assert image.holding(image.pixels, "float32").samples().tolist() == [[[255, 128]]]
