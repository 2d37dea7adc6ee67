"""Memory and speed on large data: one large array, and 4 GB stacks through the command."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from gpdenoise.engine.threads import core_count

from .locations import DOCS, RUNS
from .tables import replace_table

PAGE = DOCS / "large-data.md"
SIGMA = 25
MEGAPIXELS = (10, 100)
STACKS = (
    ("ome.tif", "ZYX", (80, 1024, 1024)),
    ("ome.tif", "TYX", (120, 2048, 2048)),
    ("zarr", "TYX", (120, 2048, 2048)),
)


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


def write_stack(path: Path, axes: str, shape: tuple[int, int, int]) -> None:
    import tifffile
    import zarr

    planes = (noisy(shape[1:], i).astype(np.float64) for i in range(shape[0]))
    if path.suffix == ".tif":
        tifffile.imwrite(
            path, planes, shape=shape, dtype="f8", bigtiff=True, metadata={"axes": axes}
        )
        return
    names = list(axes.lower())
    array = zarr.create_array(
        path, shape=shape, dtype="f8", chunks=(1, 512, 512), dimension_names=names
    )
    for index, plane in enumerate(planes):
        array[index] = plane


def run_command(path: Path, model: str) -> tuple[float, float]:
    """Peak bytes, and CPU seconds."""
    from gpdenoise.cli import main

    if main([str(path), "--model", model, "--sigma", str(SIGMA)]):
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
    for suffix, axes, shape in STACKS:
        with tempfile.TemporaryDirectory(dir=RUNS) as folder:
            path = Path(folder, f"stack.{suffix}")
            in_new_process(write_stack, path, axes, shape)
            peak, seconds = in_new_process(run_command, path, model)
        pixels, described = np.prod(shape), f"{axes}, {'×'.join(map(str, shape))}"
        figures = [f"{8 * pixels / 1e9:.1f}", f"{peak / 1e6:.0f}", f"{1e6 * seconds / pixels:.2f}"]
        rows.append([f"`.{suffix}`", described, *figures])
        print(*rows[-1], flush=True)
    note = (
        f"Float64 stacks through the command, with `--model {model} --sigma {SIGMA}` on "
        f"{core_count()} cores. Planes help each other along Z, and not along T. The time "
        "includes starting, reading and writing."
    )
    replace_table(PAGE, "stacks", ["file", "axes", "GB", "peak MB", "CPU s/MP"], rows, note)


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
