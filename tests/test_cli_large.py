"""Stacks that stay on disk, here and on a cluster. Small tiles stand in for large data."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from command import files, noisy, save
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal
from PIL import Image

import gpdenoise
from gpdenoise import io
from gpdenoise.cli import streaming
from gpdenoise.io.streams import Stored

STACK = np.tile(noisy(12, 2), 2).astype(np.uint16)  # ZCYX
OPTIONS = ("--model", "small.gpd", "--sigma", "9,11")


@pytest.fixture(scope="module")
def model():
    fast = gpdenoise.load_model("fast")
    return replace(fast, tiling=replace(fast.tiling, side=32, halo=8))


@pytest.fixture(scope="module")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.gpd"
    model.save(path)
    return path


@pytest.fixture(scope="module")
def wanted(model):
    return gpdenoise.posterior(STACK, [9, 11], axes="ZCYX", model=model)


@pytest.fixture
def reads(model_file, run, monkeypatch):
    """The size of each read from a file that stays on disk."""
    shutil.copy(model_file, "small.gpd")
    monkeypatch.setattr(io, "STREAM_ABOVE", 0)
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 6 * 32 * 32 * 4)
    sizes, read = [], Stored.__getitem__

    def counted(self, index):
        block = read(self, index)
        sizes.append(block.size)
        return block

    monkeypatch.setattr(Stored, "__getitem__", counted)
    return sizes


def write_zarr(name):
    zarr.create_array(name, data=STACK, chunks=(3, 1, 20, 24), dimension_names=list("zcyx"))


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "byteorder": ">"}, {"ome": True, "compression": "zlib", "tile": (16, 16)}],
    ids=["ImageJ", "OME"],
)
def test_a_tiff_stack_is_streamed_with_the_bits_that_memory_gives(options, wanted, reads, run):
    tifffile.imwrite("a.tif", STACK, metadata={"axes": "ZCYX"}, **options)
    run("a.tif", "--std", *OPTIONS)
    assert 0 < max(reads) <= STACK.size / 12
    assert files() == ["a.denoised.std.tif", "a.denoised.tif", "a.tif", "small.gpd"]
    assert_array_equal(tifffile.imread("a.denoised.std.tif"), wanted.std)
    with tifffile.TiffFile("a.denoised.tif") as new, tifffile.TiffFile("a.tif") as old:
        assert_array_equal(new.asarray(), np.rint(wanted.mean))
        assert (new.series[0].axes, new.flags) == ("ZCYX", old.flags)
        assert (new.pages[5].aspage().tile, len(new.pages)) == (old.pages[5].aspage().tile, 24)


@pytest.mark.parametrize(
    ("target", "read"), [("b.zarr", zarr.open), ("b.tif", tifffile.imread), ("b.npy", np.load)]
)
def test_a_zarr_stack_is_streamed_into_any_format(target, read, wanted, reads, run):
    write_zarr("a.zarr")
    run("a.zarr", "-o", target, *OPTIONS)
    assert 0 < max(reads) <= STACK.size / 3
    assert_array_equal(read(target), np.rint(wanted.mean).astype(np.uint16), strict=True)


def test_a_streamed_stack_of_few_photons_is_measured_as_in_memory(model, reads, run, monkeypatch):
    monkeypatch.setattr("gpdenoise.engine.films._SIDE", 32)
    counts = np.random.default_rng(0).poisson(STACK[:, 0] / 100).astype(np.uint8)
    np.save("a.npy", counts)
    printed = run("a.npy", "--axes", "TYX", "--model", "small.gpd")
    assert "float32" in printed.err
    assert max(reads) < counts.size
    wanted = gpdenoise.denoise(counts, axes="TYX", model=model)
    assert_array_equal(np.load("a.denoised.npy"), wanted, strict=True)


def test_8_bits_and_missing_pixels_are_the_same_however_they_are_cut(reads, run, monkeypatch):
    stack = STACK.astype(np.uint8)
    stack[3:5, :, 10:40, 25:35] = 255
    options = {"chunks": (3, 1, 20, 24), "dimension_names": list("zcyx"), "fill_value": 255}
    zarr.create_array("a.zarr", data=stack, **options)
    run("a.zarr", "-o", "b.tif", *OPTIONS)
    assert max(reads) < stack.size
    monkeypatch.setattr(io, "STREAM_ABOVE", 2**28)
    run("a.zarr", "-o", "c.tif", *OPTIONS)
    assert_array_equal(tifffile.imread("b.tif"), tifffile.imread("c.tif"))
    assert_array_equal(tifffile.imread("b.tif") == 255, stack == 255)


def test_a_damaged_chunk_fails_the_file_and_leaves_no_output(reads, run):
    write_zarr("a.zarr")
    Path("a.zarr/c/3/1/1/2").write_bytes(b"damaged")
    before = files()
    assert "a.zarr: cannot be read" in run("a.zarr", "--dtype", "float32", *OPTIONS, status=1).err
    assert files() == before


class DiesOnce(WorkerPlugin):
    """Ends the first worker that starts a second task, without a word to the scheduler."""

    def __init__(self, mark):
        self.mark, self.started = mark, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing" and key.startswith("_call")
        if self.started == 2 and not self.mark.exists():
            self.mark.touch()
            os._exit(1)


def test_a_cluster_finishes_zarr_and_a_folder_though_workers_die(wanted, reads, run, tmp_path):
    write_zarr("a.zarr")
    for name in "abcde":
        save(f"in/{name}.png")
    Path("in/bad.png").write_text("not a picture")
    run("in", "-o", "here", status=1)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=tmp_path / ".dask",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(os.chdir, tmp_path / "here")
        address = ("--scheduler", cluster.scheduler_address)
        client.register_plugin(DiesOnce(tmp_path / "died in zarr"), name="first")
        run("a.zarr", "--report", *OPTIONS, *address)
        client.register_plugin(DiesOnce(tmp_path / "died in folder"), name="second")
        assert "in/bad.png: is not a PNG" in run("in", "--report", *address, status=1).err
    assert {"died in zarr", "died in folder"} < set(files())
    assert_array_equal(zarr.open("a.denoised.zarr"), np.rint(wanted.mean))
    assert "Error bar" in Path("a.denoised.zarr.html").read_text()
    assert Path("in.denoised/index.html").read_text().count("href=") == 5
    for name in "abcde":
        assert_array_equal(Image.open(f"in.denoised/{name}.png"), Image.open(f"here/{name}.png"))


def test_an_address_that_is_no_address_is_a_wrong_call(run):
    save("a.png")
    (line,) = run("a.png", "--scheduler", "nonsense://", status=2).err.splitlines()
    assert "--scheduler" in line
