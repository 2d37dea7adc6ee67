"""Every example in the README, the manual and the docstrings runs, on small stand-in files."""

import doctest
import importlib
import re
import shlex
import shutil
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

import mrcfile
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from command import CLEAN, noisy, save
from distributed import LocalCluster
from glyphs import page
from markdown_it import MarkdownIt
from scipy.ndimage import gaussian_filter
from test_io_science import write_slice

import gpdenoise
from gpdenoise import parts
from gpdenoise.cli import main
from gpdenoise.steps import plugin

ROOT = Path(__file__).parents[1]
PACKAGE = Path(gpdenoise.__file__).parent
# A version after the name is a record of a file's history, and not a command.
COMMAND = re.compile(r"^(?:\$ )?(?:python -m )?gpdenoise (?!\d+\.\d+\.\d)(.*)", re.MULTILINE)
EXAMPLES = [page(seed, (3, 3)) for seed in range(2)]


def examples_in(path):
    """Python blocks as code objects, and commands as lists of words."""
    for token in MarkdownIt().parse(path.read_text("utf-8")):
        if token.info in ("python", "py"):
            yield compile("\n" * (token.map[0] + 1) + token.content, path, "exec")
        elif token.type in ("fence", "code_block"):
            for line in COMMAND.findall(token.content.replace("\\\n", " ")):
                yield shlex.split(line, comments=True)


PAGES = [
    path
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if any(examples_in(path))
]
WITH_DOCTESTS = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def variables():
    """The names that examples use without defining them."""
    return {
        **{name: noisy() for name in ("image", "noisy", "first_frame", "next_frame", "scan")},
        **{name: noisy(3) for name in ("volume", "film")},
        "counts": np.random.default_rng(0).poisson(CLEAN / 10),
        "examples": EXAMPLES,
        "pages": EXAMPLES,
        "sigma": 10,
        "function": lambda image, sigma: gaussian_filter(image, 1, axes=(0, 1)),
        "gpdenoise": gpdenoise,
        "np": np,
    }


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder of the files that examples read."""
    folder, stack = tmp_path_factory.mktemp("stand-ins"), noisy(3, 2).astype(np.uint16)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("photo.jpg", "photo.png", "photos/a.jpg"):
            save(name, np.dstack(noisy(3)).astype(np.uint8))
        for name in ("noisy", "result", "page", "scans/a"):
            save(f"{name}.png")
        for name in ("first.tif", "scan.tif", "series/a.tif"):
            save(name)
        save("clean.png", CLEAN.astype(np.uint8))
        rng = np.random.default_rng(0)
        for number, example in enumerate(EXAMPLES):
            for name in ("examples", "faces", "pages"):
                save(f"{name}/{number}.png", example.astype(np.uint8))
            for name in ("first-shots", "second-shots"):
                save(f"{name}/{number}.png", rng.normal(example, 5).astype(np.uint8))
        tifffile.imwrite("cells.ome.tif", stack, metadata={"axes": "ZCYX"})
        for name in ("stack.tif", "film.tif"):
            tifffile.imwrite(name, stack[:, 0], photometric="minisblack", metadata=None)
        for name in ("stack.zarr", "plate.ome.zarr"):
            zarr.create_array(name, data=stack, dimension_names=tuple("tzyx"))
        nibabel.save(nibabel.Nifti1Image(stack[:, 0].T, np.eye(4)), "t1.nii.gz")
        nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), "dwi.nii.gz")
        fits.writeto("sky.fits", stack[0, 0])
        mrcfile.write("tomogram.mrc", stack[:, 0])
        for depth, plane in enumerate(stack[:, 0]):
            write_slice(f"dicom/{depth}.dcm", plane, depth)
    return folder


@pytest.fixture(autouse=True)
def sandbox(tmp_path, stand_ins, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "examples"))
    # A fit draws this many pixels however small its examples are.
    monkeypatch.setattr("gpdenoise.fitting.classes._LEAST_FOREIGN", 20_000)
    yield
    # What an example registers must not reach other tests.
    plugin.registered.clear()
    for name in [name for name, cls in parts.PARTS.items() if cls.__module__ == "__main__"]:
        del parts.PARTS[name]


def run_command(words):
    with ExitStack() as stack:
        if ">" in words:
            *words, _, target = words
            stack.enter_context(redirect_stdout(stack.enter_context(Path(target).open("w"))))
        if "--scheduler" in words:
            local = {"n_workers": 1, "processes": False, "dashboard_address": None}
            cluster = LocalCluster(host="127.0.0.1", protocol="tcp", **local)
            at = words.index("--scheduler") + 1
            words = [*words[:at], stack.enter_context(cluster).scheduler_address, *words[at + 1 :]]
        assert main(words) == 0, f"gpdenoise {shlex.join(words)}"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_a_page_can_be_followed_from_top_to_bottom(path):
    names = variables() | {"__name__": "__main__"}
    for example in examples_in(path):
        if isinstance(example, list):
            run_command(example)
        else:
            exec(example, names)


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstring_examples(module):
    assert not doctest.testmod(importlib.import_module(module), extraglobs={"np": np}).failed
