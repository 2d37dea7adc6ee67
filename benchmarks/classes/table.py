"""Each class's test folder, under a model fitted on its train folder."""

import time

import numpy as np

import gpdenoise

from .. import quality
from ..methods import Worker
from ..scoring import add_noise, psnr, read_set, score
from ..tables import replace_table
from .common import OUT, PAGE, SIGMAS, Bench, decibels, save_picture

PEERS = ("bm3d", "ffdnet")
PARTS = ("network", "SNIS", "SNIS again")


def fitted(bench: Bench) -> None:
    rows, parts = zip(*(_rows(bench, name, sigma) for name, sigma in SIGMAS.items()), strict=True)
    header = ["class", "σ", "`bm3d`", "FFDNet", "`balanced`", "fitted"]
    header += ["within ±1.96 std", "fit, core-seconds", "file, MB"]
    note = (
        "Mean PSNR in dB on the whole test folder. Each model is `fit(train, sigma=σ)`, without "
        "groups."
    )
    replace_table(PAGE, "classes", header, rows, note)
    note = "Gain in dB on the held-back examples, over the parts before. A dash was not tried."
    replace_table(PAGE, "parts", ["class", *PARTS, "holds patches"], parts, note)


def _rows(bench: Bench, name: str, sigma: float) -> tuple[list[str], list[str]]:
    start = time.process_time()
    outcome = bench.fit(name)
    model = outcome.model
    seconds, images = time.process_time() - start, bench.images(name, "test")
    noisy = [add_noise(clean, sigma, index) for index, clean in enumerate(images)]
    results = [gpdenoise.posterior(y, sigma, model=model, workers=bench.workers) for y in noisy]
    pairs, base = list(zip(images, results, strict=True)), bench.denoiser("balanced")
    scores = [quality.recall(peer, images, sigma) for peer in PEERS]
    scores += [score(base, images, sigma), np.mean([psnr(x, found.mean) for x, found in pairs])]
    covered = np.mean([np.mean(abs(found.mean - x) <= 1.96 * found.std) for x, found in pairs])
    panels = {"clean": images[0], "noisy": noisy[0], "balanced": base(noisy[0], sigma)}
    save_picture(name, panels | {"fitted": results[0].mean, "8 x std": 8 * results[0].std})
    megabytes = (OUT / f"{name}.gpd").stat().st_size / 1e6
    row = [name, str(sigma), *decibels(scores), f"{covered:.1%}", f"{seconds:.0f}"]
    row += [f"{megabytes:.0f}"]
    parts = [name, *decibels(list(map(outcome.parts.get, PARTS)))]
    parts += ["yes" if outcome.holds_examples else "no"]
    print(*row, *parts, flush=True)
    return row, parts


def peers(bench: Bench) -> None:
    """Their scores are kept, for `fitted` to show."""
    for peer in PEERS:
        with Worker(peer) as worker:
            for name, sigma in SIGMAS.items():
                found = quality.measure(worker, bench.images(name, "test"), sigma)
                print(peer, name, f"{found:.2f}", flush=True)


def built_in_text(bench: Bench, model: gpdenoise.Model | str = "text") -> None:
    sets = {
        "classes/text/test": bench.images("text", "test"),
        "Set12, the seven small photos": read_set(bench.data / "test" / "set12")[:7],
    }
    denoisers = bench.denoiser("balanced"), bench.denoiser(model)
    rows = [
        [name, str(sigma), *decibels([score(denoiser, images, sigma) for denoiser in denoisers])]
        for name, images in sets.items()
        for sigma in (25, 50)
    ]
    replace_table(PAGE, "text", ["images", "σ", "`balanced`", "`text`"], rows, "Mean PSNR in dB.")
