"""`gpdenoise score` and `gpdenoise demo`."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage import data

import gpdenoise
from gpdenoise import metrics
from gpdenoise.cli import main

CLEAN = data.astronaut()[100:140, 200:248] // 2
RESULT = CLEAN + np.random.default_rng(0).integers(20, size=CLEAN.shape, dtype=np.uint8)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, pixels in (("clean", CLEAN), ("result", RESULT)):
        Path(folder).mkdir()
        Image.fromarray(pixels).save(f"{folder}/[bold]a.png")


def test_two_files_get_the_librarys_scores(capsys):
    assert main(["score", "clean/[bold]a.png", "result/[bold]a.png"]) == 0
    psnr, ssim, fsim = (
        metric(CLEAN, RESULT, data_range=255)
        for metric in (metrics.psnr, metrics.ssim, metrics.fsim)
    )
    row = capsys.readouterr().out.splitlines()[1].split()
    assert row == ["[bold]a.png", f"{psnr:.2f}", f"{ssim:.4f}", f"{fsim:.4f}"]


def test_folders_are_paired_by_name_across_formats_and_depths(capsys):
    for name in ("b.png", "lonely.png"):
        Image.fromarray(CLEAN).save(f"clean/{name}")
    tifffile.imwrite("result/b.denoised.tif", (CLEAN + 5) * np.uint16(257))
    assert main(["score", "clean", "result", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    a, b, lonely = report["files"]
    assert b["psnr"] == pytest.approx(20 * np.log10(255 / 5))
    assert report["mean"]["psnr"] == pytest.approx((a["psnr"] + b["psnr"]) / 2)
    assert "0 results" in lonely["error"]


@pytest.mark.parametrize(("options", "psnr"), [([], 20), (["--data-range", "10"], 40)])
def test_a_float_stack_is_scored_whole(options, psnr, capsys):
    stack = np.linspace(0.2, 0.8, 2 * 16 * 16).reshape(2, 16, 16)
    tifffile.imwrite("a.tif", stack)
    tifffile.imwrite("b.tif", stack + 0.1)
    assert main(["score", "a.tif", "b.tif", "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)["mean"]["psnr"] == pytest.approx(psnr)


def test_an_infinite_psnr_is_null_in_json(capsys):
    assert main(["score", "clean", "clean", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean"]["psnr"] is None


def test_mismatches_are_refused(capsys):
    Image.fromarray(CLEAN[1:]).save("b.png")
    assert main(["score", "clean/[bold]a.png", "b.png"]) == 1
    assert capsys.readouterr().err.startswith("b.png: has shape (39, 48, 3)")
    assert main(["score", "clean", "b.png"]) == 2


def test_the_demo_shows_a_gain_and_replaces_nothing(capsys, monkeypatch):
    monkeypatch.setattr(data, "astronaut", lambda: CLEAN)
    monkeypatch.setattr(gpdenoise, "denoise", partial(gpdenoise.denoise, model="fast"))
    Path("clean/gpdenoise-demo.png").write_text("mine")
    assert main(["demo", "-o", "clean"]) == 0
    before, after = (float(row.split()[1]) for row in capsys.readouterr().out.splitlines()[2:4])
    assert after > before + 5
    picture = np.asarray(Image.open("clean/gpdenoise-demo-2.png"))
    assert metrics.psnr(CLEAN, picture[:, -48:], data_range=255) == pytest.approx(after, abs=0.01)
    assert Path("clean/gpdenoise-demo.png").read_text() == "mine"
