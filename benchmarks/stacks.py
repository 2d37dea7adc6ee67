"""What neighbouring planes add, on a film and on an MRI volume, beside two volume denoisers."""

import time
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

import gpdenoise

from .locations import DOCS, argument_parser
from .methods import Worker
from .methods.catalogue import VOLUME_METHODS
from .scoring import add_noise, centre_crop, read_set
from .tables import replace_table

MODELS = ("fast", "balanced")
PAGE = DOCS / "stacks.md"
BLOCK = np.s_[72:104, 43:139, 61:157]  # of the volume, for the peers, which are slow


def films(data: Path) -> list[np.ndarray]:
    """Sixteen frames of each of four Set12 images, moving 1.5 pixels a frame."""
    scenes = [centre_crop(image, 232) for image in read_set(data / "test" / "set12")[::3]]
    return [
        np.array([ndimage.shift(scene, (0.9 * t, 1.2 * t))[24:216, 24:216] for t in range(16)])
        for scene in scenes
    ]


def scored(function, noisy: np.ndarray, clean: np.ndarray, peak: float) -> tuple[float, float]:
    """PSNR where the clean data is not zero, and seconds of processor time."""
    start = time.process_time()
    result = function(noisy)
    return inside_psnr(clean, result, peak), time.process_time() - start


def inside_psnr(clean: np.ndarray, result: np.ndarray, peak: float) -> float:
    return gpdenoise.metrics.psnr(clean[clean != 0], result[clean != 0], data_range=peak)


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    brain = nibabel.load(data / "volumes" / "brain-t1-1mm.nii.gz").get_fdata().transpose(2, 0, 1)
    peak = brain.max()
    rician = gpdenoise.noise.Rician(0.09 * peak)
    scan = rician.draw(brain, 0)
    moving = [(add_noise(film, 25, i), film, 255) for i, film in enumerate(films(data))]
    cases = {
        "films, σ = 25": (gpdenoise.noise.Gaussian(25), moving),
        "brain, Rician 9%": (rician, [(scan, brain, peak)]),
    }

    rows, on_block = [], []
    for model in MODELS:
        for name, (noise, stacks) in cases.items():
            denoise = partial(gpdenoise.denoise, noise=noise, model=model, axes="ZYX")
            denoise(stacks[0][0][:2])  # compiles
            alone, together = (
                np.mean([scored(partial(denoise, across=across), *s) for s in stacks], axis=0)
                for across in (None, "Z")
            )
            psnrs = f"{alone[0]:.2f}", f"{together[0]:.2f}", f"{together[0] - alone[0]:+.2f}"
            rows.append([name, f"`{model}`", *psnrs, f"{together[1] / alone[1]:.1f}×"])
        ours = scored(partial(denoise, workers=1), scan[BLOCK], brain[BLOCK], peak)
        on_block.append((f"gpdenoise `{model}`", *ours))
    header = ["stack", "model", "plane by plane", "across", "gain", "time"]
    replace_table(PAGE, "gain", header, rows, "PSNR in dB; the brain is scored inside the brain.")

    for name, method in VOLUME_METHODS.items():
        with Worker(name) as peer:
            peer(scan[BLOCK][:12, :16, :16], rician.sigma)
            result, seconds = peer.timed(scan[BLOCK], rician.sigma)
        on_block.append((method.label, inside_psnr(brain[BLOCK], result, peak), seconds))
    rows = [[label, f"{psnr:.2f}", f"{seconds:.2f}"] for label, psnr, seconds in on_block]
    note = "A 32×96×96 block from the middle of the same noisy volume, on one thread."
    replace_table(PAGE, "peers", ["method", "PSNR, dB", "seconds"], rows, note)


if __name__ == "__main__":
    main()
