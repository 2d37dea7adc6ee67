"""The slides' two experiments: SNIS alone, beside their baselines."""

from functools import partial

import gpdenoise
from gpdenoise import estimators
from gpdenoise.engine.tiling import Tiling
from gpdenoise.steps.bm3d import PILOT
from gpdenoise.steps.snis.sampling import Snis
from training.priors import fit_class_epll

from .. import quality
from ..methods import Worker
from ..scoring import add_noise, score
from ..tables import replace_table
from .common import PAGE, SIGMAS, Bench, decibels, save_picture

# The slides' own figures, on images that are not available.
PUBLISHED = {
    "faces-aligned": ("slides: one Gore face", [29.46, 28.97, 29.91, 33.02, None]),
    "text": ("slides: one text image", [20.14, None, 14.55, 25.44, None]),
}
EVERY = {"faces-aligned": 1, "text": 5}


def run(bench: Bench) -> None:
    rows = []
    with Worker("bm3d") as bm3d:
        for name, (label, published) in PUBLISHED.items():
            sigma, images = SIGMAS[name], bench.images(name, "test")[:: EVERY[name]]
            examples, model = bench.images(name, "train"), bench.model(name)
            prior = fit_class_epll(examples, sigma)
            alone = gpdenoise.Model((PILOT, Snis(estimators._bank_of(examples))), Tiling())
            ours = {
                "EPLL": partial(estimators.epll, workers=bench.workers),
                "class EPLL": bench.denoiser(gpdenoise.Model((prior,), Tiling())),
                "SNIS": bench.denoiser(alone),
                "fitted": bench.denoiser(model),
            }
            scores = [quality.measure(bm3d, images, sigma)]
            scores += [score(denoiser, images, sigma) for denoiser in ours.values()]
            rows.append([f"{name}, {len(images)} images", str(sigma), *decibels(scores)])
            rows.append([label, str(sigma), *decibels(published)])
            noisy = add_noise(images[0], sigma, 0)[:, :128]
            panels = {title: run(noisy, sigma) for title, run in ({"BM3D": bm3d} | ours).items()}
            save_picture(f"slides-{name}", {"clean": images[0][:, :128], "noisy": noisy} | panels)
    header = ["images", "σ", "BM3D", "EPLL", "class EPLL", "SNIS alone", "fitted model"]
    note = "Mean PSNR in dB. BM3D is the `bm3d` package. Text is every fifth test image."
    replace_table(PAGE, "slides", header, rows, note)
