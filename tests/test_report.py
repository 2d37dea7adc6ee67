"""What `--report` writes and says. The pages are read as text here."""

import base64
import html
import json
import pickle
import re
import shlex
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
import zarr
from command import CLEAN, expected, files, in_8_bits, noisy, save
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from skimage import data

import gpdenoise
from gpdenoise import io
from gpdenoise.api.denoising import Request
from gpdenoise.cli import main, report
from gpdenoise.cli.failures import attempt
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.problem import Problem, Solution
from gpdenoise.fitting import classes
from gpdenoise.io.errors import decoding
from gpdenoise.noise import Camera, Correlated, Gaussian, PoissonGaussian, Rician, Separate
from gpdenoise.report import excerpts, pages, residual, trace
from gpdenoise.report.image_page import ImagePage

PHOTO = data.astronaut()[60:156, 170:266] * 0.7 + 40


def pictures(page, label):
    found = re.findall(rf'base64,([^"]*)" alt="{label}"', Path(page).read_text())
    return [np.asarray(Image.open(BytesIO(base64.b64decode(text)))) for text in found]


def text_of(page):
    """All of a page but its pictures."""
    return html.unescape(re.sub(r'base64,[^"]*', "", Path(page).read_text()))


def element(page, name):
    return re.search(rf'id="{name}">(.*?)</pre>', text_of(page))[1]


def verdict(page):
    return pages.summary_of(Path(page))["verdict"]


def times():
    return {name: Path(name).stat().st_mtime_ns for name in files()}


def test_the_page_holds_the_input_the_output_and_their_difference(run):
    pixels = Gaussian(15).draw(PHOTO, 0).clip(0, 255).astype(np.uint8)
    save("a.png", pixels)
    (record,) = json.loads(run("a.png", "--report", "--json").out)
    assert files() == ["a.denoised.png", record["report"], "a.png"]
    page, output = "a.denoised.png.html", np.asarray(Image.open("a.denoised.png"))
    assert_array_equal(pictures(page, "Before"), [pixels])
    assert_array_equal(pictures(page, "After"), [output])
    result = gpdenoise.posterior(pixels, model="fast")
    assert_array_equal(output, in_8_bits(result.mean, pixels))
    for label, values in (("Removed", pixels - result.mean), ("Error bar", result.std.mean(-1))):
        assert np.corrcoef(pictures(page, label)[0].ravel(), values.ravel())[0, 1] > 0.98
    assert verdict(page) == "good"


@pytest.mark.parametrize(
    "noise",
    [
        Gaussian(np.array([10, 15, 20])),
        PoissonGaussian(2, 3, 20),
        Rician(20),
        Correlated(abs(np.fft.fft2(np.full((2, 2), 6.0), (64, 64))) ** 2),
        Camera([0, 255], [[20, 12], [6, 5], [6, 5]], [[0.6, 0.5, 0.2, -0.3]] * 3),
        Separate([Gaussian(15)], 0),
    ],
    ids=lambda noise: noise.kind,
)
def test_the_model_is_compared_with_the_noise_in_the_input(noise):
    before = noise.draw(PHOTO, 1)
    for strength in (0.4, 1, 2):
        crop = excerpts.Crop("", np.s_[:, :], before, PHOTO, None, noise.scaled(strength))
        assert residual.examine([crop]).modelled == pytest.approx(strength, rel=0.25)


def test_the_measured_noise_follows_the_data_and_the_curve_the_model():
    ramp = np.linspace(100, 1000, 200) * np.ones((200, 1))
    before = PoissonGaussian(4).draw(ramp, 0)
    before[:, 90:110] = 0  # Padding has no noise, and must not count.
    crop = excerpts.Crop("", np.s_[:, :], before[..., None], ramp[..., None], None, Gaussian(10))
    ((level, found, model),) = residual.examine([crop]).by_level
    assert_allclose(found, np.sqrt(4 * level), rtol=0.15)
    assert_allclose(model, 10, rtol=0.03)


def test_a_wrong_sigma_is_flagged(run):
    save("a.png", Gaussian(10).draw(PHOTO[..., 0], 0).astype(np.uint8))
    run("a.png", "--report", "--sigma", "25")
    assert verdict("a.denoised.png.html") == "doubt"
    assert "overstate the noise. Leave out --sigma" in text_of("a.denoised.png.html")


@pytest.mark.parametrize(
    "pixels",
    [(noisy() + 3000).astype(np.uint16), noisy() * 1e-9, noisy() - 1e9, noisy().astype(">f4")],
    ids=["16-bit", "tiny", "offset", "big-endian"],
)
def test_any_range_is_stretched_to_be_seen(pixels, run):
    np.save("a.npy", pixels)
    run("a.npy", "--report")
    (after,) = pictures("a.denoised.npy.html", "After")
    assert after[:, :14].max() < 80 < 175 < after[:, 18:].min()
    assert verdict("a.denoised.npy.html") == "good"


def test_missing_pixels_are_marked_and_spoil_nothing_else(run):
    pixels = np.tile(noisy(), (2, 1))
    pixels[3, 4], pixels[5, 6] = np.nan, np.inf
    np.save("a.npy", pixels)
    run("a.npy", "--report")
    (after,) = pictures("a.denoised.npy.html", "After")
    assert_array_equal((after == (255, 0, 255)).all(-1), ~np.isfinite(pixels))
    assert verdict("a.denoised.npy.html") == "good"
    assert not re.search(r"\b(nan|inf)\b", text_of("a.denoised.npy.html"))


@pytest.mark.parametrize(
    "pixels", [np.ones((1, 1)), np.zeros((40, 40)), np.full((9, 9), np.nan), noisy()[:1]]
)
def test_an_image_with_nothing_to_check_still_gets_a_page(pixels, run):
    np.save("a.npy", pixels)
    run("a.npy", "--report")
    assert verdict("a.denoised.npy.html") == "unchecked"


def test_a_stack_shows_every_channel_at_a_few_depths(run):
    stack = (noisy(9, 2) * np.array([1, 20])[:, None, None]).astype(np.uint16)
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "Name": "Smith"}
    tifffile.imwrite("a.tif", stack, ome=True, metadata=metadata)
    run("a.tif", "--report", "--across", "none")
    page = "a.denoised.tif.html"
    names = [f"Slice {z}, channel {c}" for z in (2, 5, 8) for c in (1, 2)]
    assert re.findall(r"Slice \d, channel \d", text_of(page)) == names
    assert np.corrcoef(pictures(page, "Before")[3].ravel(), stack[4, 1].ravel())[0, 1] > 0.999
    assert "9 × 2 × 32 × 32 (ZCYX) · uint16 · 0.25 µm pixels" in text_of(page)
    assert "Smith" not in text_of(page)
    assert verdict(page) == "good"


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_photo_is_shown_upright(orientation, run):
    exif = Image.Exif()
    exif[274] = orientation
    save("a.png", noisy()[:20].astype(np.uint8), exif=exif)
    run("a.png", "--report", "--sigma", "10")
    upright = np.asarray(ImageOps.exif_transpose(Image.open("a.denoised.png")))
    (after,) = pictures("a.denoised.png.html", "After")
    before = np.asarray(ImageOps.exif_transpose(Image.open("a.png")))
    for shown, wanted in ((after, upright), (pictures("a.denoised.png.html", "Before")[0], before)):
        assert shown.shape == wanted.shape
        assert np.corrcoef(shown.ravel(), wanted.ravel())[0, 1] > 0.999


def test_a_page_does_not_grow_with_the_image(tmp_path):
    # Each row is a shifted view of one line, so that 400 megapixels take no memory.
    line = np.random.default_rng(0).normal(128, 30, (3_000_000, 3)).clip(0, 255).astype(np.uint8)
    values = np.lib.stride_tricks.as_strided(line, (20_000, 20_000, 3), (3 * 131, 3, 1))
    mean, std = (np.broadcast_to(np.float32(level), values.shape) for level in (128, 1))
    noise = BoundNoise(Gaussian(30), Axes("YXS", values.shape))
    planes = excerpts.planes_of(report.held(io.picture(values), values, noise, Solution(mean, std)))
    ImagePage("a", "", "", "", "", "", planes, Request()).write(
        tmp_path / "a.html", overwrite=False
    )
    assert (tmp_path / "a.html").stat().st_size < 5e6
    overview, *crops = pictures(tmp_path / "a.html", "Before")
    assert 500 < len(overview) < 1500
    for crop, shown in zip(planes[0].crops[1:], crops, strict=True):
        assert_array_equal(shown, values[crop.window])


def test_a_stack_on_disk_gets_the_crops_of_one_in_memory_without_being_redone(run, monkeypatch):
    fast = gpdenoise.load_model("fast")
    replace(fast, tiling=replace(fast.tiling, side=32, halo=8)).save("small.gpd")
    stack = Gaussian(10).draw(np.tile(CLEAN, (6, 2, 3)), 0)
    zarr.create_array("a.zarr", data=stack, dimension_names=list("tyx"))
    monkeypatch.setattr(excerpts, "_SAMPLES", 3 * 2 * 24 * 32)
    options = ("a.zarr", "--model", "small.gpd", "--sigma", "10")
    run(*options, "--report", "-o", "held.zarr")
    monkeypatch.setattr(io, "STREAM_ABOVE", 0)
    monkeypatch.setattr(trace, "_MOST_SOLVED", 3)
    solved, solve = [], Problem.solve
    monkeypatch.setattr(Problem, "solve", lambda *a: solved.append(a[2][0]) or solve(*a))
    Path("held.zarr.html").rename("held.html")
    run(*options, "--report", "-o", "held.zarr")
    assert {span.start for span in solved} == {1, 3, 5, 2}  # the last is the trace's
    overviews, held = [0, 3, 6], pictures("held.html", "After")
    crops = [crop for i, crop in enumerate(held) if i not in overviews]
    assert_array_equal(pictures("held.zarr.html", "After"), crops)
    assert text_of("held.zarr.html").count('aria-pressed="true">Detail') == 3


def test_each_slice_of_a_dicom_volume_has_a_page_without_the_patient(run):
    dataset = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/MR_small.dcm")
    Path("in").mkdir()
    for z in range(3):
        dataset.ImagePositionPatient = [0, 0, z]
        dataset.PixelData = np.tile(noisy(3)[z], (2, 2)).astype(np.int16).tobytes()
        dataset.save_as(f"in/{z}.dcm")
    run("in", "--report")
    page, output = "in.denoised/2.dcm.html", pydicom.dcmread("in.denoised/2.dcm").pixel_array
    removed = pydicom.dcmread("in/2.dcm").pixel_array - output
    assert np.corrcoef(pictures(page, "Removed")[0].ravel(), removed.ravel())[0, 1] > 0.98
    assert element(page, "command").startswith("gpdenoise . ")
    assert "0.3125 mm pixels" in text_of(page)
    assert str(dataset.PatientID) not in text_of(page)


def test_pixel_sizes_are_read_in_metres(tmp_path):
    image = nibabel.Nifti1Image(noisy(), np.diag([2, 3, 1, 1]))
    image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, tmp_path / "a.nii")
    options = {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "micron"}}
    tifffile.imwrite(tmp_path / "a.tif", noisy().astype(np.float32), **options)
    for name, size in (("a.nii", (3e-3, 2e-3)), ("a.tif", (0.5e-6, 0.25e-6))):
        assert_allclose(io.read(tmp_path / name).images[0].pixel_size, size)


def test_the_page_says_how_to_repeat_the_run(run):
    save("-a b.png")
    options = ("--noise", "poisson", "--strength", "1.5", "--dtype", "float32", "--report")
    run("./-a b.png", "-o", "out/b.tif", *options)
    assert main(shlex.split(element("out/b.tif.html", "command"))[1:]) == 0
    assert Path("b.tif").read_bytes() == Path("out/b.tif").read_bytes()
    Path("noise.json").write_text(element("b.tif.html", "noise"))
    run("./-a b.png", "-o", "c.tif", "--noise", "noise.json", *options[2:])
    assert_array_equal(tifffile.imread("c.tif"), tifffile.imread("b.tif"))


def test_pages_hold_no_path_and_no_metadata(run, tmp_path):
    folder, exif = tmp_path / "secret ward", Image.Exif()
    exif[315] = "secret artist"
    save(folder / "in/a.jpg", exif=exif, comment="secret comment")
    for name in ("b.png", "c.png"):
        save(folder / "in" / name)
    (folder / "in/b.png").write_bytes((folder / "in/b.png").read_bytes()[:99])
    save(folder / "out/c.png")
    gpdenoise.load_model("fast").save(folder / "mine.gpd")
    (folder / "n.json").write_text('{"kind": "gaussian", "sigma": 10}')
    inputs = [str(folder / "in" / name) for name in ("a.jpg", "b.png", "c.png", "gone/d.png")]
    options = ["--model", folder / "mine.gpd", "--noise", folder / "n.json", "-o", folder / "out"]
    assert "secret ward/out/c.png" in run(*inputs, *map(str, options), "--report", status=1).err
    index, page = text_of(folder / "out/index.html"), text_of(folder / "out/a.jpg.html")
    assert all(words in index for words in (">c.png exists; add", "b.png", "No such file"))
    assert "--model mine.gpd" in page
    assert not re.search(f"secret|ward|{tmp_path.name}|https?:", index + page)


def library_fails(path):
    raise ValueError(f"secret artist in {path}")


def damaged(path):
    with decoding("a PNG"):
        library_fails(path)


def in_the_way(path):
    raise io.FileError(path, " exists")


@pytest.mark.parametrize(
    ("work", "shared"),
    [
        (damaged, "cannot be read as a PNG; copy or export it again"),
        (in_the_way, "a (1); b.png exists"),
        (library_fails, "failed"),
        (lambda path: {}[path], "unexpected failure; please report it"),
        (Path.read_bytes, "No such file or directory; check the path"),
    ],
)
def test_a_failure_tells_the_user_everything_and_a_page_nothing_private(work, shared):
    failure = attempt(Path("input.png"), work, Path("secret ward/a (1); b.png"))
    sent = pickle.loads(pickle.dumps(failure))  # as from another process
    assert "secret ward" in str(sent)
    assert sent.for_sharing == shared


def test_a_second_run_adds_what_is_missing_and_keeps_the_index_up_to_date(run):
    save("in/a.png")
    save("in/sub/a.png")
    run("in")
    before = times()
    Path("in/bad.png").write_text("not a picture")
    run("in", "--report", status=1)
    index = "in.denoised/index.html"
    assert before.items() < times().items()
    assert re.findall('href="(.*?)"', text_of(index)) == ["a.png.html", "sub/a.png.html"]
    assert "is not a PNG" in text_of(index)
    before = times()
    run("in", "--report", status=1)
    assert "other settings" in run("in", "--report", "--sigma", "3", status=1).err
    assert times() == before
    save("in/bad.png")
    run("in/bad.png", "in/a.png", "-o", "in.denoised", "--report")
    assert text_of(index).count("href=") == 3
    assert "is not a PNG" not in text_of(index)


def test_pages_of_other_programs_are_replaced_only_with_overwrite(run):
    save("in/a.png")
    save("in/b.png")
    Path("out").mkdir()
    theirs = [Path("out/index.html"), Path("out/a.png.html")]
    for path in theirs:
        path.write_text("mine")
    assert run("in", "-o", "out", "--report", status=1).err.count("add --overwrite") == 2
    assert [path.read_text() for path in theirs] == ["mine"] * 2
    run("in", "-o", "out", "--report", "--overwrite")
    assert text_of(theirs[0]).count("href=") == 2


def test_loose_files_get_an_index_that_a_pattern_may_take_in(run):
    save("a.png")
    save("a.jpg")
    run(*files())
    outputs = set(files())
    run(*files(), "--report")
    before = times()
    added = {"a.denoised.jpg.html", "a.denoised.png.html", "index.denoised.html"}
    assert set(before) - outputs == added
    run(*files(), "--report")
    assert times() == before


def test_a_model_without_error_bars_gets_a_page_without_them(run):
    save("a.png")
    replace(gpdenoise.load_model("fast"), error_bars=None).save("plain.gpd")
    run("a.png", "--model", "plain.gpd", "--sigma", "10", "--report")
    assert "Error bar" not in text_of("a.denoised.png.html")
    source = noisy().astype(np.uint8)
    assert_array_equal(Image.open("a.denoised.png"), in_8_bits(expected(source), source))


def test_the_report_of_a_fit_shows_what_the_fit_held_back(run, monkeypatch, tmp_path, capsys):
    examples = [data.camera()[y : y + 32, 200:232] for y in range(40, 440, 40)]
    for index, example in enumerate(examples):
        save(f"secret/{index}.png", example)
    held, hold_back = [], classes.hold_back
    monkeypatch.setattr(classes, "hold_back", lambda *a: held.append(hold_back(*a)) or held[0])
    arguments = ["fit", str(tmp_path / "secret"), "-o", "m.gpd", "--base", "fast", "--sigma", "20"]
    Path("m.gpd.html").write_text("mine")
    assert main([*arguments, "--report"]) == 1
    assert "m.gpd.html exists" in capsys.readouterr().err
    assert main([*arguments, "--report", "--seed", "3", "--overwrite"]) == 0
    shown = pictures("m.gpd.html", "Example")
    for index, picture in zip(held[0][1], shown, strict=True):
        assert f">{index}.png<" in text_of("m.gpd.html")
        assert np.corrcoef(picture.ravel(), examples[index].ravel())[0, 1] > 0.99
    assert len(pictures("m.gpd.html", "Fitted model")) == len(shown) > 0
    assert tmp_path.name not in text_of("m.gpd.html")


def test_the_page_counts_the_outliers(run):
    pixels = noisy()
    pixels[5, 5] = pixels[20, 9] = 1e6
    np.save("a.npy", pixels)
    run("a.npy", "--report")
    assert "Removed 2 outliers" in text_of("a.denoised.npy.html")
