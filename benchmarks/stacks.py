"""What the frames of a series add, beside MP-PCA and bm4d, on simulations and on real files."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import tifffile
from scipy import ndimage

import gpdenoise

from . import simulated
from .locations import DOCS, argument_parser
from .methods import Worker
from .methods.catalogue import VOLUME_METHODS
from .scoring import add_noise, centre_crop, read_set
from .tables import replace_table

PAGE = DOCS / "stacks.md"
BLOCK = np.s_[72:104, 43:139, 61:157]  # of the brain: no more, as bm4d is slow

Timed = tuple[np.ndarray, float]  # a result, and its seconds


class Case(NamedTuple):
    name: str
    clean: np.ndarray
    noisy: np.ndarray
    axes: str
    peer: str = ""
    sigma: float = 0  # for a peer that must be told it
    noise: gpdenoise.noise.NoiseModel | str = "auto"

    def psnr(self, result: np.ndarray) -> float:
        inside = self.clean != 0
        return gpdenoise.metrics.psnr(
            self.clean[inside], result[inside], data_range=self.clean.max()
        )


def cases(data: Path, scan: simulated.Diffusion) -> Iterator[Case]:
    rng, calcium = np.random.default_rng(0), simulated.calcium_film()
    yield Case("calcium film", calcium, rng.normal(calcium, 25), "TYX")
    real, imaginary = rng.normal(0, 50 * scan.noise_map, (2, *scan.scan.shape))
    yield Case("diffusion, Gaussian", scan.scan, scan.scan + real, "TZYX", "mppca")
    yield Case(
        "diffusion, Rician", scan.scan, np.hypot(scan.scan + real, imaginary), "TZYX", "mppca"
    )
    brain = read_nifti(data / "volumes" / "brain-t1-1mm.nii.gz")
    sigma, block = 0.09 * brain.max(), brain.transpose(0, 2, 1)[BLOCK]
    real, imaginary = rng.normal(0, sigma, (2, *block.shape))
    yield Case("brain, Gaussian", block, block + real, "ZYX", "bm4d-gaussian", sigma)
    # Only air shows that noise is Rician, and the block has none.
    whole = gpdenoise.estimate_noise(gpdenoise.noise.Rician(sigma).draw(brain, 0), axes="ZYX")
    noisy = np.hypot(block + real, imaginary)
    yield Case("brain, Rician", block, noisy, "ZYX", "bm4d", sigma, whole)
    scenes = [centre_crop(image, 232) for image in read_set(data / "test" / "set12")]
    films = np.array([list(map(partial(moved, scene), range(16))) for scene in scenes[::3]])
    yield Case("moving films", films, add_noise(films, 25, 0), "ITYX")
    unrelated = np.array([moved(scene, 0) for scene in scenes])
    yield Case("unrelated planes", unrelated, add_noise(unrelated, 25, 0), "TYX")


def moved(scene: np.ndarray, frame: int) -> np.ndarray:
    return ndimage.shift(scene, (0.9 * frame, 1.2 * frame))[24:216, 24:216]


def read_nifti(path: Path) -> np.ndarray:
    """As (z, y, x) or (volume, z, y, x)."""
    return nibabel.load(path).get_fdata().T


def ours(noisy: np.ndarray, axes: str, **options) -> Timed:
    start = time.process_time()
    result = gpdenoise.denoise(noisy, axes=axes, workers=1, **options)
    return result, time.process_time() - start


def theirs(name: str, noisy: np.ndarray, sigma: float = 0) -> Timed:
    with Worker(name) as peer:
        peer(noisy[..., :12, :16, :16], sigma)  # loads its libraries
        return peer.timed(noisy, sigma)


def simulations(data: Path) -> None:
    scan, rows, tensors = simulated.diffusion_scan(), [], []
    truth = simulated.fa_and_md(scan.scan[:, scan.white_matter], scan.design)
    for case in cases(data, scan):
        ours(case.noisy[..., :8, :32, :32], case.axes)  # loads the kernels
        results = {
            "plane by plane": ours(case.noisy, case.axes, noise=case.noise, across=None),
            "gpdenoise": ours(case.noisy, case.axes, noise=case.noise),
        }
        if case.peer:
            results[VOLUME_METHODS[case.peer].label] = theirs(case.peer, case.noisy, case.sigma)
        cells = [f"{case.psnr(result):.2f} ({took:.1f} s)" for result, took in results.values()]
        rows.append([case.name, *cells[:2], f"{cells[2]}, {[*results][2]}" if case.peer else ""])
        if case.peer == "mppca":
            for label, (result, _) in list(results.items())[1:]:
                found = simulated.fa_and_md(result[:, scan.white_matter], scan.design)
                errors = np.sqrt(np.mean(np.square(np.subtract(found, truth)), axis=1))
                tensors.append([case.name, label, *(f"{error:.4f}" for error in errors)])
    replace_table(PAGE, "gain", ["series", "plane by plane", "across", "peer"], rows)
    replace_table(PAGE, "tensors", ["series", "method", "error in FA", "in MD, µm²/ms"], tensors)


def diffusion_scores(folder: Path, denoise: Callable[[np.ndarray], np.ndarray]) -> list[str]:
    scan = read_nifti(folder / "diffusion.nii.gz")
    b, directions = (np.loadtxt(folder / f"diffusion.{suffix}") for suffix in ("bval", "bvec"))
    design, result = simulated.tensor_design(b / 1000, directions.T), denoise(scan)
    brain = ndimage.binary_erosion(scan[1:].mean(0) > 0.4 * np.quantile(scan[1:].mean(0), 0.95))
    brain[:6] = brain[13:] = False
    before, after = (simulated.fa_and_md(v[:, brain], design)[0] for v in (scan, result))
    removed = (scan - result)[1:, brain]
    shared = np.corrcoef(removed)[np.triu_indices(len(removed), 1)].mean()
    change = (after - before)[before > 0.4].mean()
    return [f"{change:+.3f}", f"{removed.std():.1f}", f"{shared:+.2f}"]


def fmri_score(folder: Path, denoise: Callable[[np.ndarray], np.ndarray]) -> str:
    scan = read_nifti(folder / "fmri.nii.gz")
    return f"{denoise(scan).std(0)[scan.mean(0) > scan.mean()].mean():.1f}"


def two_photon_score(folder: Path, denoise: Callable[[np.ndarray], np.ndarray]) -> str:
    film = tifffile.imread(folder / "two-photon.tif").astype(np.float64)
    return f"{np.sqrt(np.mean((denoise(film[::2]) - film[1::2]) ** 2)):.0f}"


def real_files(folder: Path) -> None:
    methods = {
        "input": lambda series: series,
        "gpdenoise": lambda series: ours(series, "TZYX" if series.ndim == 4 else "TYX")[0],
        VOLUME_METHODS["mppca"].label: lambda series: theirs("mppca", series)[0],
    }
    rows = [
        [
            label,
            *(diffusion_scores(folder, denoise) if label != "input" else [""] * 3),
            fmri_score(folder, denoise),
            two_photon_score(folder, denoise) if label in ("input", "gpdenoise") else "",
        ]
        for label, denoise in methods.items()
    ]
    header = ["", "change in FA", "removed", "its correlation", "fMRI", "two-photon"]
    replace_table(PAGE, "real", header, rows)


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    simulations(data)
    real_files(data / "series")


if __name__ == "__main__":
    main()
