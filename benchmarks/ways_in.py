"""Time each feature through the API, the command, Dask and the napari plugin."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import tifffile
from distributed import LocalCluster
from PIL import Image
from skimage import data

import gpdenoise
from gpdenoise.api.denoising import Request
from gpdenoise.engine.threads import core_count
from gpdenoise.napari import compute
from training.camera import photograph

from .locations import DOCS, RUNS
from .pictures import CAMERA
from .speed import processor
from .tables import replace_table

SIGMA = 20
CHUNK_SIDE = 2048
LARGEST_BALANCED = 2048
# A quick call is repeated, since brief timings are the noisiest.
ENOUGH_SECONDS, ENOUGH_FOR_TARGETS, MOST_REPEATS = 0.5, 4, 20


class Sizes(NamedTuple):
    sides: tuple[int, ...] = (64, 512, 2048, 8192)
    feature_side: int = 1024
    stack: tuple[int, int, int] = (16, 256, 256)
    photo: tuple[int, int] = (4000, 6000)
    files: int = 2000


SMOKE = Sizes((64,), 64, (3, 32, 32), (120, 160), 12)


@dataclass(frozen=True)
class Job:
    pixels: np.ndarray
    model: str = "fast"
    sigma: float | None = SIGMA
    axes: str = "YX"
    std: bool = False
    report: bool = False


def noisy(photo: np.ndarray, shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """A photo, mirrored or cut to this height and width, with noise, in 8 bits."""
    padding = [(0, max(n - m, 0)) for n, m in zip(shape, photo.shape, strict=False)]
    padding += [(0, 0)] * (photo.ndim - 2)
    image = np.pad(photo, padding, "symmetric")[: shape[0], : shape[1]].copy()
    rng = np.random.default_rng(seed)
    for band in np.array_split(image, image.size // 2**22 + 1):
        band[:] = np.rint(band + SIGMA * rng.standard_normal(band.shape, np.float32)).clip(0, 255)
    return image


def planes(shape: tuple[int, int, int]) -> np.ndarray:
    """Noisy crops that drift across a photo."""
    photo = data.camera()
    corners = (divmod(index, len(photo) - shape[1]) for index in range(shape[0]))
    return np.stack([noisy(photo[y:, x:], shape[1:], i) for i, (y, x) in enumerate(corners)])


def best_seconds(call: Callable[[], object], enough: float = ENOUGH_SECONDS) -> float:
    times: list[float] = []
    while sum(times) < enough and len(times) < MOST_REPEATS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def command(*arguments: object) -> None:
    """In a new process, with bytecode cached as it is in an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    environment.setdefault("PYTHONPYCACHEPREFIX", str(RUNS / "bytecode"))
    words = [sys.executable, "-m", "gpdenoise", *map(str, arguments)]
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])


def call_library(job: Job, pixels: object) -> tuple:
    function = gpdenoise.posterior if job.std else gpdenoise.denoise
    result = function(pixels, job.sigma, model=job.model, axes=job.axes)
    return result[:2] if job.std else (result,)


def through_api(job: Job, folder: Path) -> float:
    return best_seconds(partial(call_library, job, job.pixels))


def through_command(job: Job, folder: Path) -> float:
    tifffile.imwrite(path := folder / "image.tif", job.pixels, photometric="minisblack")
    options = ["--model", job.model, "--axes", job.axes, "--overwrite"]
    options += ["--sigma", job.sigma] * bool(job.sigma)
    options += ["--std"] * job.std + ["--report"] * job.report
    return best_seconds(partial(command, path, *options))


def through_dask(job: Job, folder: Path) -> float:
    lazy = da.from_array(job.pixels, CHUNK_SIDE, name=False)
    return best_seconds(lambda: dask.compute(*call_library(job, lazy)))


def through_napari(job: Job, folder: Path) -> float:
    request = Request(job.axes, job.model, job.sigma, with_std=job.std)
    return best_seconds(partial(compute.whole, [job.pixels], request, False, lambda share: None))


WAYS = {
    "API": through_api,
    "command": through_command,
    "Dask": through_dask,
    "napari": through_napari,
}


def row(labels: list[str], job: Job, folder: Path) -> list[str]:
    cells = [
        "–" if job.report and way is not through_command else duration(way(job, folder))
        for way in WAYS.values()
    ]
    print(*labels, *cells, sep="\t", flush=True)
    return [*labels, *cells]


def warm_up(folder: Path, models: list[str]) -> None:
    """Compile and load everything once, so that no timing includes that."""
    Image.fromarray(noisy(data.astronaut(), (64, 64))).save(path := folder / "warm.png")
    for model in models:
        for std in (False, True):
            job = Job(planes((3, 64, 64)), model, None, "ZYX", std)
            call_library(job, job.pixels)
        command(path, "--model", model, "--report", "--overwrite")


def time_targets(sizes: Sizes, models: list[str], folder: Path) -> tuple[list[str], list]:
    small = folder / "small.png"
    Image.fromarray(noisy(data.astronaut(), (256, 256))).save(small)
    tiny = noisy(data.camera(), (64, 64))
    trials = [
        ("`gpdenoise --help`", 0.3, partial(command, "--help")),
        ("`gpdenoise small.png`, 256×256 colour", 2, partial(command, small, "--overwrite")),
        *(
            (
                f"`denoise` on 64×64 grey, `{model}`, noise {'given' if sigma else 'measured'}",
                0.01,
                partial(gpdenoise.denoise, tiny, sigma, model=model),
            )
            for model in models
            for sigma in (SIGMA, None)
        ),
    ]
    rows = [
        [name, duration(best_seconds(call, ENOUGH_FOR_TARGETS)), duration(aim)]
        for name, aim, call in trials
    ]
    return ["job", "time", "target"], rows


def time_photo(sizes: Sizes, models: list[str], folder: Path) -> tuple[list[str], list]:
    shot = photograph(np.moveaxis(data.coffee(), -1, 0) / 1, np.random.default_rng(CAMERA))[1]
    (height, width), path = sizes.photo, folder / "photo.jpg"
    large = np.pad(shot, [(0, 0), (0, height), (0, width)], "symmetric")[:, :height, :width]
    Image.fromarray(np.dstack(large.astype(np.uint8))).save(path, quality=92)
    rows = []
    for model in [*models, "best"] if "balanced" in models else models:
        run = partial(command, path, "--model", model, "--overwrite")
        given, read = (best_seconds(call) for call in (partial(run, "--sigma", 8), run))
        rows.append([f"`{model}`", duration(read), duration(given), f"{read / given:.2f}"])
    return ["model", "nothing set", "with `--sigma`", "ratio"], rows


def time_sizes(sizes: Sizes, models: list[str], folder: Path) -> tuple[list[str], list]:
    rows = [
        row([f"`{model}`", f"{side}×{side}"], Job(noisy(data.camera(), (side,) * 2), model), folder)
        for model in models
        for side in sizes.sides
        if model == "fast" or side <= LARGEST_BALANCED
    ]
    return ["model", "pixels", *WAYS], rows


def time_features(sizes: Sizes, models: list[str], folder: Path) -> tuple[list[str], list]:
    plane, stack = noisy(data.camera(), (sizes.feature_side,) * 2), planes(sizes.stack)
    features = {
        "denoise": partial(Job, plane),
        "with the noise measured": partial(Job, plane, sigma=None),
        "with error bars": partial(Job, plane, std=True),
        "with a report": partial(Job, plane, report=True),
        f"a Z stack of {'×'.join(map(str, sizes.stack))}": partial(Job, stack, axes="ZYX"),
    }
    rows = [
        row([f"`{model}`", name], job(model=model), folder)
        for model in models
        for name, job in features.items()
    ]
    return ["model", "feature", *WAYS], rows


def time_files(sizes: Sizes, models: list[str], folder: Path) -> tuple[list[str], list]:
    job, source = Job(planes((sizes.files, 64, 64)), axes="IYX"), folder / "files"
    source.mkdir()
    for index, plane in enumerate(job.pixels):
        Image.fromarray(plane).save(source / f"{index}.png")
    run = partial(command, source, "--model", "fast")
    seconds = {
        "command: a folder, noise measured": best_seconds(partial(run, "--overwrite")),
        "command: the same again, with nothing to do": best_seconds(run),
        "API: one array of planes, noise given": through_api(job, folder),
        "napari: one layer of planes, noise given": through_napari(job, folder),
    }
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=core_count(), threads_per_worker=1, **local) as pool:
        remote = partial(run, "--overwrite", "--scheduler", pool.scheduler_address)
        seconds["Dask: the folder with `--scheduler`, noise measured"] = best_seconds(remote)
    rows = [[way, duration(total), duration(total / sizes.files)] for way, total in seconds.items()]
    return ["way in", f"{sizes.files:,} images", "each"], rows


PARTS = {
    "targets": time_targets,
    "photo": time_photo,
    "sizes": time_sizes,
    "features": time_features,
    "files": time_files,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, and leave the docs alone")
    options = parser.parse_args()
    sizes, models = (SMOKE, ["fast"]) if options.smoke else (Sizes(), ["fast", "balanced"])
    note = f"Wall-clock times on {core_count()} cores ({processor()})."
    RUNS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=RUNS) as name:
        folder = Path(name)
        page = folder / "smoke.md" if options.smoke else DOCS / "speed.md"
        warm_up(folder, models)
        for part in options.only:
            replace_table(page, part, *PARTS[part](sizes, models, folder), note)


if __name__ == "__main__":
    main()
