"""The command on films, and its options for the eye."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from command import expected, noisy
from numpy.testing import assert_array_equal
from skimage import data

from gpdenoise.cli import main

SCENE = data.camera()[100:164, 200:264]
FILM = np.random.default_rng(0).normal(SCENE, 10, (12, 64, 64)).astype(np.float32)


def write_pages(name, pages):
    tifffile.imwrite(name, pages, metadata=None, photometric="minisblack")


def test_plain_pages_of_one_scene_help_each_other(run, capsys):
    write_pages("a.tif", FILM)
    (record,) = json.loads(run("a.tif", "--json").out)
    assert_array_equal(tifffile.imread("a.denoised.tif"), expected(FILM, None, axes="TYX"))
    main(["noise", "a.tif", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["noise"] == record["noise"]


@pytest.mark.parametrize("options", [("--axes", "IYX"), ("--across", "none")])
def test_pages_are_kept_apart_when_that_is_asked(options, run):
    write_pages("a.tif", FILM)
    run("a.tif", "--sigma", "10", *options)
    assert_array_equal(tifffile.imread("a.denoised.tif"), expected(FILM, axes="IYX"))


def test_pages_of_different_scenes_each_have_their_own_noise(run):
    scenes = [SCENE, SCENE.T, SCENE[::-1], SCENE[:, ::-1], SCENE.T[::-1]]
    pages = np.random.default_rng(0).normal(scenes, np.arange(5, 30, 5)[:, None, None])
    write_pages("a.tif", pages)
    run("a.tif")
    assert_array_equal(tifffile.imread("a.denoised.tif"), expected(pages, None, axes="IYX"))


def test_colour_strength_and_grain_decide_the_result_and_its_history(run):
    image = np.dstack(noisy(3))
    np.save("a.npy", image)
    run("a.npy", "--sigma", "10", "--colour-strength", "2", "--keep-grain", "0.3", "-o", "b.tif")
    wanted = expected(image, colour_strength=2, keep_grain=0.3)
    assert_array_equal(tifffile.imread("b.tif"), wanted)
    assert b"colour_strength=2.0 keep_grain=0.3" in Path("b.tif").read_bytes()
    assert "from 0 to 1" in run("a.npy", "--keep-grain", "30", status=2).err
