"""`gpdenoise demo`: the whole product on one photo."""

import itertools
import os
from pathlib import Path

import numpy as np
from skimage import data

import gpdenoise
from gpdenoise import io
from gpdenoise.cli import console, score
from gpdenoise.cli.failures import attempt_aloud, exit_status

_SIGMA = 25
_GAP = 8


def run(folder: Path) -> int:
    # The demo has no --overwrite, so a second run takes the next free name.
    names = (f"gpdenoise-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    target = next(folder / name for name in names if not os.path.lexists(folder / name))
    return exit_status([attempt_aloud(target, _demonstrate, target)])


def _demonstrate(target: Path) -> None:
    # NASA's portrait of Eileen Collins: public domain, and inside scikit-image's wheel.
    photo = io.picture(data.astronaut())
    noisy = photo.pixels + np.random.default_rng(0).normal(0, _SIGMA, photo.pixels.shape)
    noise = gpdenoise.estimate_noise(noisy)
    print(f"Added noise of sigma {_SIGMA} to a photo, and measured {np.mean(noise.sigma):.1f}.")
    with console.progress_bar("astronaut") as progress:
        denoised = gpdenoise.denoise(noisy, noise=noise, progress=progress)
    before, after = photo.holding(noisy).pixels, photo.holding(denoised).pixels
    rows = (("noisy", before), ("denoised", after))
    score.print_table((name, score.scores([photo.pixels], [shown], 255)) for name, shown in rows)
    gap = np.full_like(before[:, :_GAP], 255)
    io.write(target, io.Document(io.PNG, [io.picture(np.hstack([before, gap, after]))]))
    print(f"Before and after: {console.printable(target)}")
