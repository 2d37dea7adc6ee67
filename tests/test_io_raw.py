"""Camera raw files in, and DNGs and developed pictures out."""

import shutil
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from command import files
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from skimage import data

from benchmarks import sensor
from benchmarks.sensor import BAYER, BLACK, WHITE, XTRANS
from gpdenoise import io
from gpdenoise.cli import main
from gpdenoise.io import tiff_tags
from gpdenoise.io.boxes import box
from gpdenoise.io.raw import containers

SAMPLE = Path(__file__).parents[2] / "shared/data/formats/raw/colorchart.dng"
SCENE = data.astronaut()[60:156, 150:270].astype(float)
CLEAN = sensor.mosaic(SCENE)
NOISY = sensor.exposed(CLEAN, 300)
PLAIN = {"use_camera_wb": True, "no_auto_bright": True, "adjust_maximum_thr": 0}
LOSSLESS = {"compression": "jpeg", "compressionargs": {"lossless": True, "bitspersample": 16}}
FACTS = ("sizes", "black_level_per_channel", "white_level", "raw_pattern", "color_desc")


def frame_of(name):
    with rawpy.imread(name) as raw:
        return raw.raw_image_visible.astype(float)


def developed(name):
    with rawpy.imread(name) as raw:
        return raw.postprocess(**PLAIN, gamma=(2.4, 12.92)).astype(float)


def rms(error):
    return np.sqrt(np.mean(error**2))


def camera_exif():
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ISOSpeedRatings: 6400, Base.LensModel: "50mm"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    return exif


def write_nef(name, frame, orientation=1):
    """As Nikon lays it out: a preview with the EXIF, and the mosaic below it."""
    document = io.Document(io.TIFF, metadata=io.Metadata(exif=camera_exif().tobytes()[6:]))
    tags = [(271, 2, 0, "NIKON CORPORATION"), (272, 2, 0, "NIKON D5"), (274, 3, 1, orientation)]
    tags.append((50728, *sensor.dng_tags()[50728]))  # in place of Nikon's own white balance
    tags += tiff_tags.exif_placeholders(document, bigtiff=False)
    with tifffile.TiffWriter(name, shaped=False) as writer:
        writer.write(np.zeros((8, 8, 3), "u1"), subfiletype=1, subifds=1, extratags=tags)
        pattern = [(33421, 3, 2, (2, 2)), (33422, 1, 4, bytes([0, 1, 1, 2]))]
        writer.write(frame, photometric="cfa", extratags=pattern)
    tiff_tags.append_exif(Path(name), document)


def exif_of(name):
    exif = Image.Exif()
    with Path(name).open("rb") as file:
        exif.load_from_fp(file)
        return dict(exif) | exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)


def test_a_dng_keeps_its_tags_and_margins(run):
    frame = np.pad(NOISY, ((4, 0), (8, 2)), constant_values=BLACK + 1)
    tags = sensor.dng_tags() | {
        274: (3, 1, 6),
        50719: (4, 2, (2, 4)),
        50720: (4, 2, (112, 88)),
        50829: (4, 4, (4, 8, 100, 128)),
        50936: (2, 0, "A profile"),
        51041: (12, 2, (1e-3, 1e-5)),
    }
    sensor.write_dng("a.dng", frame, tags)
    assert "dropped the noise profile" in run("a.dng").err
    with rawpy.imread("a.dng") as old, rawpy.imread("a.denoised.dng") as new:
        for name in (*FACTS, "camera_whitebalance", "color_matrix"):
            assert_array_equal(getattr(new, name), getattr(old, name), name)
        assert_array_equal(new.raw_image[:, :8], frame[:, :8])
    with tifffile.TiffFile("a.denoised.dng") as tiff:
        assert set(tags) - set(tiff.pages.first.tags.keys()) == {51041}
    assert rms(frame_of("a.denoised.dng") - CLEAN) < 0.7 * rms(NOISY - CLEAN)
    assert "already made" in run("a.dng").err


def test_a_makers_file_becomes_a_dng_that_develops_alike(run):
    Path("in").mkdir()
    write_nef("in/a.NEF", NOISY, orientation=8)
    assert "dropped the previews" in run("in", "--strength", "0").err
    assert files() == ["in.denoised/a.dng", "in/a.NEF"]
    assert_allclose(developed("in.denoised/a.dng"), developed("in/a.NEF"), atol=1)
    fields, place = exif_of("in.denoised/a.dng")
    wanted = {Base.Model: "NIKON D5", Base.UniqueCameraModel: "NIKON D5", Base.Orientation: 8}
    assert fields.items() >= (wanted | {Base.ISOSpeedRatings: 6400, Base.LensModel: "50mm"}).items()
    assert place == {GPS.GPSLatitudeRef: "N"}
    assert "only read; write to a .dng" in run("in/a.NEF", "-o", "b.nef", status=2).err


def test_a_dng_says_where_the_sensor_saturates(run):
    write_nef("a.nef", NOISY)
    with rawpy.imread("a.nef") as raw:
        stated = raw.white_level
    write_nef("a.nef", (NOISY * (stated / 9000)).clip(0, stated * 7 // 8).astype(np.uint16))
    assert "white level lowered" in run("a.nef").err
    with rawpy.imread("a.denoised.dng") as raw:
        assert raw.white_level == stated * 7 // 8


def test_exif_is_found_in_canons_boxes():
    first, camera = Image.Exif(), Image.Exif()
    first[Base.Model], camera[Base.ISOSpeedRatings] = "EOS R", 800
    parts = box(b"CMT1", first.tobytes()[6:]) + box(b"CMT2", camera.tobytes()[6:])
    file = box(b"ftyp", b"crx ") + box(b"moov", box(b"uuid", bytes(16) + parts))
    found, folders = containers._stored_exif(file, None)
    assert (found[Base.Model], folders) == ("EOS R", {IFD.Exif: {Base.ISOSpeedRatings: 800}})
    with pytest.raises(EOFError):
        containers.check_whole(file[:-1])


@pytest.mark.parametrize("kind", ["xtrans", "linear", "grey", "float", "lossy", "table"])
def test_other_kinds_of_dng(run, kind):
    clean, tags, options = CLEAN, sensor.dng_tags(), {}
    if kind == "xtrans":
        clean, tags = sensor.mosaic(SCENE, XTRANS), sensor.dng_tags(XTRANS)
    elif kind in ("linear", "lossy"):
        clean, tags = sensor.linear(SCENE), sensor.dng_tags("")
        tags |= {50714: (4, 3, [BLACK] * 3), 50717: (4, 3, [WHITE] * 3)}
    elif kind == "grey":
        clean = sensor.linear(SCENE)[..., 1]
        tags = {code: tags[code] for code in (50706, 50708, 50714, 50717)}
    frame = sensor.exposed(clean, 300)
    if kind == "float":
        frame, clean = (frame - np.float32(BLACK)) / WHITE, (clean - BLACK) / WHITE
        tags |= {50714: (4, 1, 0), 50717: (4, 1, 1)}
    elif kind == "table":
        frame, tags[50712] = frame // 4, (3, 4096, list(range(0, 16384, 4)))
    elif kind == "lossy":
        frame, options = (frame // 65).astype(np.uint8), {"compression": 34892}
        tags |= {50714: (4, 3, [0] * 3), 50717: (4, 3, [255] * 3)}
    sensor.write_dng("a.dng", frame, tags, **options)
    run("a.dng", "-o", "same.dng", "--strength", "0")
    assert_array_equal(frame_of("same.dng"), frame_of("a.dng"))
    if kind != "xtrans":  # It is too small for LibRaw to develop.
        assert_allclose(developed("same.dng"), developed("a.dng"), atol=1)
    if kind != "lossy":
        run("a.dng")
        noisy = frame * (4 if kind == "table" else 1)
        assert rms(tifffile.imread("a.denoised.dng") - clean) < 0.7 * rms(noisy - clean)


def test_a_result_finer_than_the_levels_gets_finer_levels(run):
    clean = 256.3 + np.linspace(0, 1, 96)[:, None] * np.ones(96)
    noisy = np.random.default_rng(0).normal(clean, 1).round().astype(np.uint16)
    sensor.write_dng("a.dng", noisy, sensor.dng_tags() | {50714: (3, 1, 256), 50717: (3, 1, 4095)})
    assert "multiplied by 8" in run("a.dng").err
    with rawpy.imread("a.denoised.dng") as raw:
        assert (raw.black_level_per_channel, raw.white_level) == ([8 * 256] * 4, 8 * 4095)
        assert rms(raw.raw_image / 8 - clean) < 0.15  # Rounding alone would leave 0.29.


def test_a_small_clipped_highlight_stays_clipped(run):
    clean = CLEAN.copy()
    clean[40:50, 40:50] = WHITE - 300
    noisy = sensor.exposed(clean, 300)
    sensor.write_dng("a.dng", noisy)
    run("a.dng")
    assert (noisy == WHITE).sum() > 10
    assert (frame_of("a.denoised.dng")[noisy == WHITE] == WHITE).all()


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [("b.tif", [], "u2"), ("b.jpg", [], "u1"), ("b.png", ["--dtype", "uint8"], "u1")],
)
def test_another_suffix_gives_a_developed_picture(run, name, options, dtype):
    crop = {274: (3, 1, 6), 50719: (4, 2, (2, 4)), 50720: (4, 2, (112, 88))}
    sensor.write_dng("a.dng", NOISY, sensor.dng_tags() | crop)
    assert "developed to sRGB" in run("a.dng", "-o", name, *options).err
    picture = imagecodecs.imread(name)
    whole = SCENE, sensor.developed(NOISY)
    wanted, noisy = (np.rot90(each[4:92, 2:114], -1) for each in whole)
    assert picture.dtype == dtype
    assert rms(picture * (255 / np.iinfo(dtype).max) - wanted) < 0.6 * rms(noisy - wanted)
    assert io.read(Path(name)).metadata.orientation == 1
    assert "already made" in run("a.dng", "-o", name, *options).err


@pytest.mark.parametrize("pattern", [BAYER, XTRANS])
def test_a_noiseless_mosaic_develops_to_its_scene(run, pattern):
    scene = data.astronaut().astype(float) if pattern == XTRANS else SCENE
    frame = sensor.mosaic(scene, pattern).round().astype(np.uint16)
    sensor.write_dng("a.dng", frame, sensor.dng_tags(pattern))
    run("a.dng", "-o", "b.tif", "--strength", "0", "--sigma", "1")
    by_default = rms(sensor.developed(frame, pattern) - scene)
    assert rms(tifffile.imread("b.tif") / 257 - scene) < by_default * (
        1.01 if pattern == XTRANS else 0.95
    )


def test_error_bars_report_and_saved_noise(run, capsys):
    sensor.write_dng("a.dng", NOISY)
    run("a.dng", "--std", "--report")
    error = frame_of("a.denoised.dng") - CLEAN
    assert 0.9 < np.mean(np.abs(error) < 1.96 * tifffile.imread("a.denoised.std.tif")) < 0.99
    assert Path("a.denoised.dng.html").exists()
    assert main(["noise", "a.dng", "--json"]) == 0
    Path("noise.json").write_text(capsys.readouterr().out)
    run("a.dng", "--noise", "noise.json", "-o", "b.dng")
    assert_array_equal(frame_of("b.dng"), frame_of("a.denoised.dng"))


@pytest.mark.parametrize("name", ["a.dng", "a.nef"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_file_that_is_cut_short_is_refused(run, name, share):
    if name == "a.dng":
        sensor.write_dng(name, NOISY, tile=(48, 64), **LOSSLESS)
    else:
        write_nef(name, NOISY)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(share * len(whole))])
    said = run(name, status=1).err
    assert "cut short" in said or share < 0.5
    assert files() == [name]


@pytest.mark.parametrize("layout", [{}, LOSSLESS, LOSSLESS | {"tile": (48, 64)}])
def test_a_dng_that_holds_less_than_it_claims_is_refused(run, layout):
    sensor.write_dng("a.dng", NOISY, **layout)
    with tifffile.TiffFile("a.dng", mode="r+b") as tiff:
        for code in {256, 257, 278} & set(tiff.pages.first.tags.keys()):
            tiff.pages.first.tags[code].overwrite(2000)
    assert "cut short" in run("a.dng", status=1).err


def test_a_sigma_for_each_colour(run):
    sensor.write_dng("a.dng", NOISY)
    run("a.dng", "--sigma", "200,400,300")
    run("a.dng", "--sigma", "200,400,400,300", "-o", "b.dng")
    assert_array_equal(frame_of("b.dng"), frame_of("a.denoised.dng"))


def test_a_dng_by_another_name_is_still_raw(run):
    sensor.write_dng("a.tif", NOISY)
    assert io.read(Path("a.tif")).images[0].mosaic == BAYER


@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="needs darktable")
@pytest.mark.parametrize("pattern", [BAYER, ""])
def test_darktable_opens_the_dng_like_the_original(run, pattern):
    frame = NOISY if pattern else sensor.exposed(sensor.linear(SCENE), 300)
    camera = {271: (2, 0, "Simulated"), 272: (2, 0, "sensor"), 274: (3, 1, 6)}
    levels = {} if pattern else {50714: (4, 3, [BLACK] * 3), 50717: (4, 3, [WHITE] * 3)}
    sensor.write_dng("a.dng", frame, sensor.dng_tags(pattern) | camera | levels)
    run("a.dng", "--strength", "0", "-o", "b.dng")
    for stem in "ab":
        words = ["darktable-cli", f"{stem}.dng", f"{stem}.png", "--core", "--disable-opencl"]
        subprocess.run([*words, "--configdir", "dt", "--cachedir", "dt"], check=True)
    assert_array_equal(imagecodecs.imread("b.png"), imagecodecs.imread("a.png"))


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs the samples")
def test_a_cameras_own_dng(run):
    run(str(SAMPLE), "-o", "b.dng")
    old, new = frame_of(str(SAMPLE)), frame_of("b.dng")
    assert np.abs(np.diff(new[::2, ::2])).mean() < 0.5 * np.abs(np.diff(old[::2, ::2])).mean()
    for y, x in np.ndindex(2, 2):
        assert new[y::2, x::2].mean() == pytest.approx(old[y::2, x::2].mean(), abs=0.2)
