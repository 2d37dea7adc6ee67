"""Photon noise: one model for each class, against the Anscombe transform with `bm3d`."""

from functools import partial

import numpy as np

import gpdenoise
from gpdenoise.noise import PoissonGaussian

from ..methods import Worker
from ..scoring import PEAK, psnr
from ..tables import replace_table
from .common import PAGE, Bench, decibels, save_picture

EVERY = {"text": 7, "faces-aligned": 1}
PEAKS = (2, 10)


def anscombe_bm3d(bm3d: Worker, counts: np.ndarray) -> np.ndarray:
    """With Mäkitalo and Foi's closed form of the exact unbiased inverse."""
    root = 2 * np.sqrt(counts + 3 / 8)
    scale = PEAK / root.max()
    d = np.maximum(bm3d(root * scale, scale) / scale, 2 * np.sqrt(3 / 8))
    return d**2 / 4 + 1.5**0.5 / 4 / d - 11 / 8 / d**2 + 5 / 8 * 1.5**0.5 / d**3 - 1 / 8


def run(bench: Bench) -> None:
    rows = []
    denoise = partial(gpdenoise.denoise, noise=PoissonGaussian(), workers=bench.workers)
    with Worker("bm3d") as bm3d:
        for name, every in EVERY.items():
            images = bench.images(name, "test")[::every]
            model = gpdenoise.fit(
                bench.images(name, "train"), noise="poisson", workers=bench.workers
            )
            methods = {
                "Anscombe, bm3d": partial(anscombe_bm3d, bm3d),
                "balanced": denoise,
                "fitted": partial(denoise, model=model),
            }
            for peak in PEAKS:
                gain, scores = PEAK / peak, []
                for index, clean in enumerate(images):
                    counts = np.random.default_rng(index).poisson(clean / gain).astype(float)
                    results = {title: gain * method(counts) for title, method in methods.items()}
                    scores.append([psnr(clean, result) for result in results.values()])
                panels = {"clean": clean, "noisy": gain * counts} | results
                save_picture(f"poisson-{name}-{peak}", panels)
                rows.append(
                    [f"{name}, {len(images)} images", str(peak), *decibels(np.mean(scores, 0))]
                )
    note = (
        'Mean PSNR in dB. One model, `fit(train, noise="poisson")`, serves both peaks. The peak is '
        "the mean count at white. Text is every seventh test image."
    )
    header = ["images", "peak", "Anscombe with `bm3d`", "`balanced`", "fitted"]
    replace_table(PAGE, "poisson", header, rows, note)
