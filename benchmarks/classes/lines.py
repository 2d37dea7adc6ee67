"""Does a fitted model draw lines that are not there, or lose on real noise?"""

import numpy as np
from scipy.ndimage import label, rotate
from scipy.signal import fftconvolve

import gpdenoise

from .. import noise
from ..tables import replace_table
from .common import OUT, PAGE, Bench, decibels, save_picture

LENGTH, HEIGHT = 25, 0.3  # of a line that counts: in pixels, and in σ
SIDE, FLAT_SIGMA = 512, 50


def count(excess: np.ndarray) -> int:
    """Straight ridges or furrows, one pixel wide, in a picture whose unit is σ."""
    ridge = np.zeros((LENGTH, LENGTH))
    ridge[LENGTH // 2 + np.array([-2, 0, 2])] = np.array([[-0.5], [1], [-0.5]]) / LENGTH
    kernels = (rotate(ridge, angle, reshape=False, order=1) for angle in range(0, 180, 5))
    height = np.max([abs(fftconvolve(excess, kernel, "same")) for kernel in kernels], 0)
    return label(height > HEIGHT, np.ones((3, 3)))[1]


def run(bench: Bench) -> None:
    real = noise.Bench(bench.data, "balanced", 1, 1)
    twins, shots = (images[::2] for images in real.pairs("widefield"))
    clean, noisy = real.pairs("confocal")
    models = {
        "`balanced`": "balanced",
        "text": bench.model("text"),
        "noisy text": gpdenoise.load_model(OUT / "noisy-text.gpd"),
        "brain-mri": bench.model("brain-mri"),
        "confocal pairs": gpdenoise.fit(clean, noisy=noisy, workers=bench.workers),
    }
    flat = np.random.default_rng(0).normal(128, FLAT_SIGMA, (SIDE, SIDE))
    rows, usual, panels = [], list(map(bench.denoiser("balanced"), shots)), {}
    for name, model in models.items():
        denoise = bench.denoiser(model)
        results = list(map(denoise, shots))
        added = [(x - y) / np.std(z - y) for x, y, z in zip(results, usual, shots, strict=True)]
        counts = count((denoise(flat) - 128) / FLAT_SIGMA), sum(map(count, added))
        scores = [noise._real_psnr("widefield", *pair) for pair in zip(twins, results, strict=True)]
        rows.append([name, *map(str, counts), *decibels([np.mean(scores)])])
        panels[name] = 255 * (results[0] - usual[0].min()) / np.ptp(usual[0])
    save_picture("lines", panels, 1)
    note = (
        f"A line is a straight ridge, {LENGTH} pixels long and over {HEIGHT} σ high: in the result "
        f"of {SIDE} × {SIDE} pixels of pure noise, and in what a model adds to `balanced`'s "
        f"results on {len(shots)} widefield images. No model was fitted on those."
    )
    header = ["fitted on", "lines in pure noise", "lines in fluorescence", "fluorescence, dB"]
    replace_table(PAGE, "lines", header, rows, note)
