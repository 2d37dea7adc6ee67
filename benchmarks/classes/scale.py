"""Fit a thousand 1-megapixel examples with the command."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from ..tables import replace_table
from .common import PAGE, Bench

COUNT, SIDE = 1000, 1000
CELL = SIDE // 4


def run(bench: Bench) -> None:
    pages, rng = (
        [page.astype(np.uint8) for page in bench.images("text", "train")],
        np.random.default_rng(0),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder, model = Path(scratch, "examples"), Path(scratch, "model.gpd")
        folder.mkdir()
        for number in range(COUNT):
            chosen = [pages[index][:CELL, :CELL] for index in rng.integers(len(pages), size=16)]
            cells = [np.pad(x, [(0, CELL - side) for side in x.shape], "wrap") for x in chosen]
            collage = np.block([cells[row : row + 4] for row in range(0, 16, 4)])
            Image.fromarray(collage).save(folder / f"{number:04}.tif")
        command = [sys.executable, "-m", "gpdenoise", "fit", folder, "-o", model]
        subprocess.run(
            command + ["--workers", str(bench.workers)] * bool(bench.workers), check=True
        )
        usage, size = resource.getrusage(resource.RUSAGE_CHILDREN), model.stat().st_size
    seconds, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    row = [f"{COUNT} of {SIDE} × {SIDE}", f"{seconds:.0f}", f"{memory:.2f}", f"{size / 1e6:.0f}"]
    header = ["examples", "core-seconds", "peak memory, GB", "file, MB"]
    note = "`gpdenoise fit` without `--sigma`, on Linux. The examples are collages of text pages."
    replace_table(PAGE, "scale", header, [row], note)
