"""`gpdenoise INPUT...`, run in this process on tiny files."""

import json
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from command import CLEAN, expected, files, in_8_bits, noisy, save
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gpdenoise
from gpdenoise.cli import main


def test_a_file_is_denoised_beside_itself(run):
    save("a.png")
    printed = run("a.png", "--json")
    (record,) = json.loads(printed.out)
    assert (record["input"], record["output"]) == ("a.png", "a.denoised.png")
    assert record["noise"][0]["sigma"] == pytest.approx(10, rel=0.2)
    (line,) = printed.err.splitlines()
    assert line.startswith("a.png: white Gaussian noise, sigma ")
    result = np.asarray(Image.open("a.denoised.png"))
    source = np.asarray(Image.open("a.png"))
    assert_array_equal(result, in_8_bits(expected(source, None), source))
    assert np.std(result - CLEAN) < 4


def test_sixteen_bit_colour_keeps_its_depth_and_alpha(run):
    rgba = (np.moveaxis(noisy(4), 0, 2) * 257).astype(np.uint16, order="C")
    imagecodecs.imwrite("a.png", rgba)
    run("a.png", "--sigma", "2000,2500,3000", "--strength", "0.9", "--workers", "1", "--std")
    result = imagecodecs.imread("a.denoised.png")
    posterior = gpdenoise.posterior(rgba[..., :3], [2000, 2500, 3000], strength=0.9, model="fast")
    assert_array_equal(result, np.dstack([np.rint(posterior.mean), rgba[..., 3]]))
    assert_array_equal(tifffile.imread("a.denoised.std.tif"), posterior.std, strict=True)


def test_a_stack_is_denoised_by_its_own_axes(run):
    stack = np.stack([noisy(2, sigma=5), noisy(2, sigma=20)]).astype(np.int16)
    tifffile.imwrite("a.ome.tif", stack, metadata={"axes": "CZYX"})
    (record,) = json.loads(run("a.ome.tif", "--std", "--json").out)
    assert np.ravel(record["noise"][0]["sigma"]) == pytest.approx([5, 20], rel=0.2)
    assert files() == ["a.denoised.ome.tif", "a.denoised.std.ome.tif", "a.ome.tif"]
    assert_array_equal(tifffile.imread(files()[0]), np.rint(expected(stack, None, axes="CZYX")))
    with tifffile.TiffFile(record["std"]) as std:
        assert (std.series[0].axes, std.series[0].dtype) == ("CZYX", np.float32)


def test_axes_overrule_the_file(run):
    planes = noisy(3).astype(np.float32)
    tifffile.imwrite("a.tif", planes, photometric="rgb", planarconfig="separate")
    assert "shape (3, 32, 32)" in run("a.tif", "--axes", "YX", status=1).err
    run("a.tif", "--axes", "iyx", "--sigma", "10")
    assert_array_equal(tifffile.imread("a.denoised.tif"), expected(planes, axes="IYX"), strict=True)


def test_no_data_pixels_are_left_alone(run):
    pixels = noisy().astype(np.int32)
    pixels[5, 5] = -(2**31) + 1
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, str(pixels[5, 5]), True)])
    run("a.tif", "--sigma", "10")
    result = tifffile.imread("a.denoised.tif")
    assert result[5, 5] == pixels[5, 5]
    assert_allclose(result[4, 4:7], 80, atol=8)


def test_a_measured_noise_model_serves_other_files(run, capsys):
    save("a.png")
    save("b.png", noisy(sigma=3).astype(np.uint8))
    assert main(["noise", "a.png", "--kind", "gaussian", "--json"]) == 0
    Path("noise.json").write_text(capsys.readouterr().out)
    (measured,) = json.loads(Path("noise.json").read_text())[0]["noise"]
    printed = run("b.png", "--noise", "noise.json", "--json")
    assert json.loads(printed.out)[0]["noise"] == [measured]
    assert "(given)" in printed.err
    wanted = expected(np.asarray(Image.open("b.png")), measured["sigma"])
    assert_array_equal(Image.open("b.denoised.png"), in_8_bits(wanted, Image.open("b.png")))


def test_depth_is_lost_only_when_asked(run):
    save("a.png", np.full((8, 8), 100 * 257, np.uint16))
    assert "--dtype uint8" in run("a.png", "-o", "b.jpg", status=1).err
    assert "scaled" in run("a.png", "-o", "b.jpg", "--dtype", "uint8").err
    assert_array_equal(Image.open("b.jpg"), 100)
    run("a.png", "-o", "b.tif", "--dtype", "float32")
    assert_array_equal(tifffile.imread("b.tif"), np.full((8, 8), 25700, "f4"), strict=True)


def test_a_few_photons_are_not_rounded_away(run):
    counts = np.random.default_rng(0).poisson(CLEAN / 200).astype(np.uint8)
    save("a.png", counts)
    assert "write to a .tif" in run("a.png", status=1).err
    assert "float32" in run("a.png", "-o", "b.tif").err
    assert_array_equal(tifffile.imread("b.tif"), expected(counts, None), strict=True)
    run("a.png", "--dtype", "uint8")


def test_a_folder_goes_to_a_sibling_and_one_bad_file_stops_nothing(run):
    for name in ("in/z [red].PNG", "in/sub/café.jpg", "in/._hidden.png"):
        save(name)
    Path("in/bad.png").write_text("not a picture")
    Path("in/Thumbs.db").touch()
    lines = run("in/", "missing.png", status=1).err.splitlines()
    assert files()[:2] == ["in.denoised/sub/café.jpg", "in.denoised/z [red].PNG"]
    assert len(files()) == 7
    assert len(lines) == 5
    assert lines[0] == "in: skipped 1 file(s) that are not images: Thumbs.db"
    assert "bad.png: is not a PNG, JPEG, " in lines[1]
    assert "z [red].PNG: white" in lines[3]
    assert lines[4].startswith("missing.png: No such file")


def test_an_output_folder_inside_the_input_is_not_read(run):
    save("a.png")
    for _ in range(2):
        run(".", "-o", "out", "--overwrite")
    assert files() == ["a.png", "out/a.png"]


def test_a_misnamed_file_keeps_its_true_format(run):
    save("a.png")
    Path("a.png").rename("a.jpg")
    run("a.jpg")
    assert Image.open("a.denoised.jpg").format == "PNG"


def test_an_existing_output_needs_overwrite(run):
    save("a.png")
    Path("a.denoised.png").write_text("mine")
    assert "--overwrite" in run("a.png", status=1).err
    assert Path("a.denoised.png").read_text() == "mine"
    run("a.png", "--overwrite")
    assert Image.open("a.denoised.png").size == (32, 32)


@pytest.mark.parametrize("output", ["a.png", ".", "link.png"])
def test_an_input_is_never_replaced(output, run):
    save("a.png")
    Path("link.png").hardlink_to("a.png")
    before = Path("a.png").read_bytes()
    assert "is an input" in run("a.png", "-o", output, "--overwrite", status=1).err
    assert Path("a.png").read_bytes() == before


def test_an_input_that_was_once_an_output_is_never_replaced(run):
    save("a.png")
    save("x/b.png", np.zeros((4, 4), np.uint8))
    run("a.png", "-o", "y/b.png")
    before = Path("y/b.png").read_bytes()
    for inputs in (["y/b.png"], ["x/b.png", "y/b.png"]):
        assert "is an input" in run(*inputs, "-o", "y", "--overwrite", status=1).err
    assert Path("y/b.png").read_bytes() == before


def test_two_inputs_never_share_an_output(run):
    save("x/a.png")
    save("y/a.png", np.zeros((4, 4), np.uint8))
    assert (
        "is the output of x" in run("x/a.png", "y/a.png", "-o", "out", "--overwrite", status=1).err
    )
    assert Image.open("out/a.png").size == (32, 32)


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(KeyboardInterrupt(), 130, "Interrupted"), (OSError(28, "No space left"), 1, "free space")],
)
def test_a_write_that_stops_leaves_no_file(failure, status, message, run, monkeypatch):
    def stop(*args, **kwargs):
        raise failure

    save("a.tif")
    monkeypatch.setattr(tifffile.TiffWriter, "write", stop)
    assert message in run("a.tif", status=status).err
    assert files() == ["a.tif"]


@pytest.mark.parametrize(
    "args",
    [
        ["--sigma", "nan"],
        ["--sigma", "-1"],
        ["--sigma", "5", "--noise", "gaussian"],
        ["--strength", "inf"],
        ["--model", "no-such-model"],
        ["--axes", "YZ"],
        ["--workers", "0"],
        ["--across", "X"],
        ["--noise", "pink"],
        ["-o", "b.gif"],
        ["-o", "c.png", "b.png"],
        ["--no-such-option"],
    ],
    ids=" ".join,
)
def test_a_wrong_call_is_one_line_and_status_two(args, run):
    save("a.png")
    (line,) = run("a.png", *args, status=2).err.splitlines()
    assert args[0] in line
    assert files() == ["a.png"]


def test_help_does_not_load_the_numerics():
    command = [sys.executable, "-X", "importtime", "-m", "gpdenoise", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "gpdenoise score CLEAN RESULT" in done.stdout
    assert "numpy" not in done.stderr
