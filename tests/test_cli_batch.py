"""Second runs, kills, overlap, and what a run may import and allocate."""

import json
import multiprocessing
import os
import signal
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import zarr
from astropy.io import fits
from command import files, noisy, save

import gpdenoise
from gpdenoise import io
from gpdenoise.atomic import written_whole
from gpdenoise.cli import work
from gpdenoise.cli.processes import in_processes
from gpdenoise.engine.problem import Problem

PICTURES = ["a.png", "a.jpg", "a.webp", "a.bmp", "a.pgm", "a.tif"]
OTHERS = ["a.npy", "a.nii.gz", "a.fits", "a.dcm", "a.zarr"]


def one_of_each(folder):
    for name in PICTURES:
        save(f"{folder}/{name}")
    np.save(f"{folder}/a.npy", noisy())
    nibabel.save(nibabel.Nifti1Image(noisy(), np.eye(4)), f"{folder}/a.nii.gz")
    fits.writeto(f"{folder}/a.fits", noisy())
    sample = Path(pydicom.__file__).parent / "data" / "test_files" / "MR_small.dcm"
    Path(folder, "a.dcm").write_bytes(sample.read_bytes())
    zarr.create_array(f"{folder}/a.zarr", data=noisy())


def times():
    return {name: Path(name).stat().st_mtime_ns for name in files()}


def test_a_second_run_does_only_what_is_missing_and_other_settings_stop_it(run):
    one_of_each("in")
    run("in", "--sigma", "10")
    Path("in.denoised/a.bmp").unlink()
    before = times()
    (line,) = run("in", "--sigma", "11", status=1).err.splitlines()
    assert "other settings" in line
    assert "--overwrite" in line
    assert times() == before
    records = json.loads(run("in", "--sigma", "10", "--json").out)
    assert [record["input"] for record in records if "skipped" not in record] == ["in/a.bmp"]
    assert len(records) == len(PICTURES + OTHERS)
    changed = {name for name, _ in times().items() - before.items()}
    assert changed == {"in.denoised/a.bmp", "in.denoised/.a.bmp.history"}


def test_missing_error_bars_are_added_to_a_finished_output(run):
    save("a.png")
    run("a.png")
    before = times()
    run("a.png", "--std")
    assert before.items() < times().items()
    assert "a.denoised.std.tif" in files()


def test_a_pattern_that_takes_in_earlier_outputs_leaves_them_alone(run):
    save("a.png")
    run("a.png")
    save("b.png")
    run(*files())
    assert files() == ["a.denoised.png", "a.png", "b.denoised.png", "b.png"]


def test_a_changed_input_is_not_taken_for_done(run):
    save("a.png")
    run("a.png")
    save("a.png", noisy(sigma=5).astype(np.uint8))
    assert "made from other data; add --overwrite" in run("a.png", status=1).err


def test_history_names_a_model_file_as_plain_text_and_by_its_contents(run, tmp_path):
    save("a.png")
    model = tmp_path / "é &=' x.gpd"
    gpdenoise.load_model("fast").save(model)
    run("a.png", "--model", str(model))
    comments = io.comments(Path("a.denoised.png"))
    assert "model=%C3%A9%20%26%3D%27%20x.gpd:" in comments
    assert tmp_path.name not in comments
    gpdenoise.load_model("balanced").save(model)
    assert "other settings" in run("a.png", "--model", str(model), status=1).err


def test_reading_and_writing_overlap_with_computing(run, monkeypatch):
    for name in "abc":
        save(f"in/{name}.png")
    read, write, solve = io.read, io.write, Problem.solve
    meeting, solved = threading.Barrier(3, timeout=30), []

    def meeting_at(name, function):
        def call(path, *args, **options):
            if path.name == name:
                meeting.wait()
            return function(path, *args, **options)

        return call

    def solving(*args):
        solved.append(args)
        if len(solved) == 2:
            meeting.wait()
        return solve(*args)

    monkeypatch.setattr(io, "write", meeting_at("a.png", write))
    monkeypatch.setattr(Problem, "solve", solving)
    monkeypatch.setattr(io, "read", meeting_at("c.png", read))
    run("in", "--sigma", "10")


def test_many_small_files_go_to_other_processes_with_the_same_results(run, monkeypatch):
    for index in range(5):
        save(f"in/{index}.png", noisy(5)[index].astype(np.uint8))
    Path("in/bad.png").write_text("not a picture")

    def records(folder):
        printed = run("in", "-o", folder, "--workers", "2", "--json", status=1)
        return [record | {"output": 0, "seconds": 0} for record in json.loads(printed.out)]

    alone = records("alone")
    monkeypatch.setattr(work, "FILES_PER_PROCESS", 3)
    monkeypatch.delattr(Problem, "solve")  # in this process only
    assert records("shared") == alone
    for name in Path("alone").iterdir():
        assert Path("shared", name.name).read_bytes() == name.read_bytes()


def test_leaving_early_ends_the_other_processes():
    with in_processes(time.sleep, str, [0, 3600], 2) as futures:
        assert next(futures)[0] == 0
        assert multiprocessing.active_children()
    assert not multiprocessing.active_children()


def test_a_terminal_shows_progress_and_time_left(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    save("in/a.png")
    save("in/b.png")
    printed = run("in").err
    assert all(part in printed for part in ("2 files", "100%", "0:00:00", "b.png: "))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_termination_leaves_no_file(run, monkeypatch):
    zarr.create_array("a.zarr", data=noisy())
    before = files()
    monkeypatch.setattr(io, "STREAM_ABOVE", 0)
    monkeypatch.setattr(Problem, "solve", lambda *_: signal.raise_signal(signal.SIGTERM))
    run("a.zarr", "--sigma", "10", status=130)
    assert (files(), os.listdir()) == (before, ["a.zarr"])  # noqa: PTH208


def test_the_next_write_clears_what_a_kill_left(tmp_path):
    target = tmp_path / "a.zarr"
    killed = written_whole(target, overwrite=True)
    abandoned = killed.__enter__()
    abandoned.mkdir()
    assert not target.exists()
    with written_whole(target, overwrite=False) as temporary:
        temporary.write_text("whole")
    assert list(tmp_path.iterdir()) == [target]
    # If that writer was only slow, it must not publish what is left of its work.
    abandoned.mkdir(parents=True)
    with pytest.raises(FileExistsError):
        killed.__exit__(None, None, None)
    assert target.read_text() == "whole"


def test_a_missing_extra_gives_the_install_command(run, monkeypatch):
    one_of_each("in")
    libraries = ["nibabel", "astropy", "pydicom", "zarr"]
    for library in [*libraries, "distributed"]:
        monkeypatch.setitem(sys.modules, library, None)
    records = json.loads(run(*(f"in/{name}" for name in OTHERS[1:]), "--json", status=1).out)
    assert [record["error"].split("pip install ")[1] for record in records] == libraries
    assert "pip install distributed" in run("in", "--scheduler", "127.0.0.1:1", status=2).err


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_png_imports_no_extra_and_huge_headers_are_refused_under_a_memory_cap(run):
    one_of_each("in")
    side = 60_000

    def patch(name, offset, form, *values):
        data = bytearray(Path("in", name).read_bytes())
        struct.pack_into(form, data, offset, *values)
        Path("in", name).write_bytes(data)

    patch("a.bmp", 18, "<ii", side, side)
    save("in/a.webp", xmp=b"x")
    patch("a.webp", 24, "<HxH", side - 1, side - 1)
    Path("in/a.pgm").write_text(f"P5 {side} {side} 255\n")
    nibabel.save(nibabel.Nifti1Image(noisy(4), np.eye(4)), "in/a.nii")
    patch("a.nii", 42, "<3h", 4, side // 2, side // 2)
    with fits.open("in/a.fits") as (hdu,):
        hdu.header.update(NAXIS1=side, NAXIS2=side)
        Path("in/b.fits").write_text(hdu.header.tostring())
    dataset = pydicom.dcmread("in/a.dcm")
    dataset.Rows = dataset.Columns = side
    dataset.save_as("in/a.dcm")
    zarr.create_array("in/b.zarr", shape=(side, side), chunks=(side, side), dtype="u1")
    huge = [f"in/a.{suffix}" for suffix in ("bmp", "webp", "pgm", "nii", "dcm")]
    huge += ["in/b.fits", "in/b.zarr"]
    script = """if True:
        import resource, sys
        from gpdenoise.cli import main
        assert main(["in/a.png", "--model", "fast"]) == 0
        unused = {"astropy", "dask", "jinja2", "nibabel", "pydicom", "rich", "zarr"}
        assert not unused & set(sys.modules)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
        main(sys.argv[1:])
    """
    done = subprocess.run([sys.executable, "-c", script, *huge], capture_output=True, text=True)
    assert done.stderr.count("claims 3,600,000,000 pixels") == len(huge), done.stderr
