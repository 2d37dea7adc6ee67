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
from types import SimpleNamespace

import click
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
import zarr
from astropy.io import fits
from command import files, noisy, save

import gpdenoise
from gpdenoise import io
from gpdenoise.atomic import written_whole
from gpdenoise.cli import main, paths, program, settings, work
from gpdenoise.cli.processes import in_processes
from gpdenoise.engine.problem import Problem
from gpdenoise.io import seal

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


@pytest.mark.parametrize("options", [[], ["--sigma", "5", "--overwrite"], ["--overwrite"]])
def test_a_pattern_that_takes_in_earlier_outputs_leaves_them_alone(options, run):
    save("a.png")
    save("in/a.png")
    run("a.png", "in", "--std")
    save("b.png")
    run(*map(str, Path().iterdir()), "--std", *options)
    run(".", "-o", "out", *options)
    assert not [name for name in files() if name.count("denoised") > 1]
    assert "b.denoised.png" in files()
    assert [name for name in files() if "out" in name] == ["out/a.png", "out/b.png", "out/in/a.png"]


def test_an_output_that_is_cut_short_or_changed_is_not_taken_for_done(run):
    one_of_each("in")
    run("in", "--sigma", "10")
    outputs = [Path("in.denoised", name) for name in PICTURES + OTHERS[:-1]]
    whole = {path: path.read_bytes() for path in [*outputs, Path("in.denoised/a.zarr/c/0/0")]}

    def flipped(data):
        at = len(data) * 3 // 5
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    for damage in (lambda data: data[:-9], flipped):
        for path, data in whole.items():
            path.write_bytes(damage(data))
        records = json.loads(run("in", "--sigma", "10", "--json", status=1).out)
        assert all("--overwrite" in record.get("error", "") for record in records)


def test_a_vast_output_is_checked_by_its_size_and_a_sample(run, monkeypatch):
    for name, value in {"_PIECE": 50, "_HEAD": 1000, "_READ_WHOLE": 2000}.items():
        monkeypatch.setattr(seal, name, value)
    tifffile.imwrite("a.tif", noisy(2))
    zarr.create_array("a.zarr", data=noisy(), chunks=(8, 8))
    run("a.tif", "a.zarr", "--sigma", "10")
    assert "2 output(s) already" in run("a.tif", "a.zarr", "--sigma", "10").err
    Path("a.denoised.zarr/c/0/1").unlink()
    with tifffile.TiffFile("a.denoised.tif", mode="r+") as tiff:
        tiff.filehandle.seek(tiff.pages[1].dataoffsets[0])
        tiff.filehandle.write(bytes(1000))
    assert run("a.tif", "a.zarr", "--sigma", "10", status=1).err.count("has been changed") == 2


def test_only_the_last_record_counts(run):
    one_of_each("in")
    run("in", "--sigma", "10")
    run("in.denoised", "--sigma", "3", "-o", "again")
    for name in PICTURES + OTHERS:
        assert "sigma=3" in io.history_of(Path("again", name)).settings
        printed = run(f"in/{name}", "--sigma", "10", "-o", f"again/{name}", status=1)
        assert "other settings" in printed.err


def test_other_weights_are_other_settings(run, monkeypatch, tmp_path):
    shipped = {path.suffix for path in settings.PACKAGE.rglob("*") if path.is_file()}
    code = {".py", ".pyi", ".pyc", ".nbi", ".nbc", ".typed", ".yaml", ".html", ".css", ".js"}
    assert shipped - code <= set(settings.WEIGHT_SUFFIXES)
    save("a.png")
    monkeypatch.setattr(settings, "PACKAGE", tmp_path)
    monkeypatch.setattr(settings, "_weights_digest", settings._weights_digest.__wrapped__)
    np.savez("network.npz", weights=np.zeros(9))
    run("a.png")
    run("a.png")
    np.savez("network.npz", weights=np.ones(9))
    assert "another version" in run("a.png", status=1).err


def test_overwrite_removes_what_described_the_old_output(run):
    for name in ("in/a.png", "in/b.tif"):
        save(name)
    run("in", "--std", "--report")
    save("in/a.jpg")  # Its error bars would have the name that those of a.png have.
    run("in/a.jpg", "-o", "in.denoised", "--overwrite")
    Path("in.denoised/b.tif").unlink()
    assert (
        "b.std.tif is of an earlier"
        in run("in/b.tif", "-o", "in.denoised", "--sigma", "5", status=1).err
    )
    assert "in.denoised/a.std.tif" in files()
    assert "removed the outdated a.std.tif" in run("in", "--sigma", "5", "--overwrite").err
    assert sorted(os.listdir("in.denoised")) == ["a.jpg", "a.png", "b.tif"]  # noqa: PTH208


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_what_was_private_stays_private(run):
    save("a.png")
    save("b.png")
    Path("b.png").chmod(0o400)
    run("a.png", "b.png")
    Path("a.denoised.png").chmod(0o600)
    run("a.png", "b.png", "--overwrite", "--std")
    assert [path.stat().st_mode & 0o777 for path in Path().glob("*denoised*")] == [0o600] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs pipes, and names that differ in case")
def test_pipes_long_names_and_twins_in_another_case(run):
    for name in ("in/x/a.png", "in/X/a.png", f"in/{'n' * 250}.bmp"):
        save(name)
    os.mkfifo("in/pipe.png")
    assert "not images: pipe.png" in run("in").err
    assert "3 output(s) already" in run("in").err
    assert "not an ordinary file" in run("in/pipe.png", status=1).err
    assert "give a shorter name" in run(f"in/{'n' * 250}.bmp", status=1).err


def test_names_that_differ_in_case_collide_on_a_disk_that_ignores_it(run, monkeypatch):
    monkeypatch.setattr(paths, "_ignores_case", lambda _: True)
    save("x/a.png")
    save("y/A.png")
    assert "is the output of x" in run("x/a.png", "y/A.png", "-o", "out", status=1).err


@pytest.mark.parametrize("command", [[], ["noise"]])
def test_wildcards_are_expanded_on_windows(command, run, monkeypatch, capsys):
    save("a.png")
    save("b.png")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(name="nt", environ=os.environ))
    monkeypatch.setattr(sys, "argv", ["gpdenoise", *command, "*.png", "--json"])
    monkeypatch.setattr(program, "tune_process", lambda: None)
    handler = signal.getsignal(signal.SIGINT)
    assert main() == 0
    signal.signal(signal.SIGINT, handler)
    assert len(json.loads(capsys.readouterr().out)) == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "gpdenoise", "--help"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "gpdenoise: standard output: No space left on device\n",
    )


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
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP"])
def test_termination_leaves_no_file(stop, run, monkeypatch):
    zarr.create_array("a.zarr", data=noisy())
    before = files()
    monkeypatch.setattr(io, "STREAM_ABOVE", 0)
    monkeypatch.setattr(Problem, "solve", lambda *_: signal.raise_signal(signal.Signals[stop]))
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


def test_a_write_that_fails_is_one_line_in_every_format(run):
    resource = pytest.importorskip("resource")
    one_of_each("in")
    run("in", "--sigma", "10", "-o", "whole")  # Kernels are compiled and saved before the limit.
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        lines = run("in", "--sigma", "10", status=1).err.splitlines()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(lines) == len(PICTURES + OTHERS)
    assert [line for line in lines if "free space" not in line] == []
    assert files() == before


def test_ctrl_c_while_the_command_loads_is_one_line(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.delitem(sys.modules, "gpdenoise.cli.program")
    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=interrupt)])
    assert run("a.png", status=130).err == "Interrupted.\n"
