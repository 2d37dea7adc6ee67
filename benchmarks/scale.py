"""Memory and speed on large data: one large array, and long films through the command."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from gpdenoise.engine.threads import core_count

from .locations import DOCS, RUNS
from .simulated import calcium_film
from .tables import replace_table

PAGE = DOCS / "large-data.md"
SIGMA = 25
MEGAPIXELS = (10, 100)
FRAMES, SIDE = (190, 1500), 256


def in_new_process(function: Callable, *arguments: object) -> tuple[float, float]:
    """Peak memory never falls, so each measurement needs a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def noisy(shape: tuple[int, int], seed: int) -> np.ndarray:
    """Waves under noise, made in place."""
    image = np.random.default_rng(seed).standard_normal(shape, np.float32)
    image *= SIGMA
    image += 50 * np.sin(np.arange(shape[1]) / 9, dtype=np.float32)
    image += 128 + 40 * np.sign(np.sin(np.arange(shape[0]) / 23, dtype=np.float32))[:, None]
    return image


def denoise_array(megapixels: int, model: str) -> tuple[float, float]:
    """Bytes beyond the input and output, and CPU seconds."""
    import gpdenoise

    gpdenoise.denoise(noisy((64, 64), 0), model=model)
    image = noisy((round(1000 * megapixels**0.5),) * 2, 0)
    start = time.process_time()
    result = gpdenoise.denoise(image, model=model)
    return peak_bytes() - image.nbytes - result.nbytes, time.process_time() - start


def write_film(path: Path, count: int) -> None:
    """A plain TIFF of a simulated calcium film, played forwards and backwards under fresh noise."""
    import tifffile

    rng, film = np.random.default_rng(0), calcium_film(185, SIDE).astype(np.float32) + 200
    clean = islice(cycle([*film, *film[::-1]]), count)
    pages = ((c + SIGMA * rng.standard_normal(c.shape, np.float32)).astype("u2") for c in clean)
    options = {"metadata": None, "photometric": "minisblack"}
    tifffile.imwrite(path, pages, shape=(count, SIDE, SIDE), dtype="u2", **options)


def run_command(path: Path, model: str) -> tuple[float, float]:
    """Peak bytes, and CPU seconds."""
    from gpdenoise.cli import main

    if main([str(path), "--model", model, "--workers", "1"]):
        raise RuntimeError(f"the command failed on {path}")
    return peak_bytes(), time.process_time()


def measure_arrays(model: str) -> None:
    rows = []
    for megapixels in MEGAPIXELS:
        extra, seconds = in_new_process(denoise_array, megapixels, model)
        rows.append([str(megapixels), f"{extra / 1e6:.0f}", f"{seconds / megapixels:.3f}"])
    header = ["megapixels", "MB beyond input and output", "CPU s/MP"]
    note = (
        f"One float32 plane, with `{model}` on {core_count()} cores and the noise measured. Memory "
        "is the peak resident size of the whole process, Python and libraries included."
    )
    replace_table(PAGE, "array", header, rows, note)


def measure_stacks(model: str) -> None:
    rows = []
    RUNS.mkdir(exist_ok=True)
    for count in FRAMES:
        with tempfile.TemporaryDirectory(dir=RUNS) as folder:
            path = Path(folder, "film.tif")
            in_new_process(write_film, path, count)
            peak, seconds = in_new_process(run_command, path, model)
        rows.append([str(count), f"{peak / 1e6:.0f}", f"{1e6 * seconds / count / SIDE**2:.2f}"])
    note = (
        f"A simulated calcium film of {SIDE}×{SIDE}, as a plain 16-bit TIFF, through the command "
        f"with `--model {model} --workers 1`. The time includes starting, reading and writing."
    )
    replace_table(PAGE, "stacks", ["frames", "peak MB", "CPU s/MP"], rows, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--only", choices=["array", "stacks"])
    options = parser.parse_args()
    if options.only != "stacks":
        measure_arrays(options.model)
    if options.only != "array":
        measure_stacks(options.model)


if __name__ == "__main__":
    main()
