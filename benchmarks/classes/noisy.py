"""Models fitted to noisy examples alone, with nothing said of the noise."""

import json
import os
import pickle
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import gpdenoise

from ..locations import ROOT
from ..methods.catalogue import CAREAMICS
from ..methods.client import THREAD_LIMITS
from ..methods.environments import install
from ..noise import _real_psnr
from ..scoring import add_noise, psnr
from ..tables import replace_table
from .common import OUT, PAGE, SIGMAS, Bench, decibels

Images = Sequence[np.ndarray]
AGAINST_NOISE2VOID, ITS_TIMES = ("text", "widefield"), 10


def run(bench: Bench) -> None:
    rows = [text(bench), real(bench, "widefield"), real(bench, "low-light")]
    header = ["noisy examples", "`balanced`", "fitted", "`Model.gain`", "fit, core-seconds"]
    header += ["Noise2Void", "its core-seconds"]
    note = (
        "Mean PSNR in dB. Text is scored on every third test image. A real set is scored on "
        "itself, after fitting a gain and an offset to each result's clean twin. "
        "Noise2Void is CAREamics 0.3.5's, with its default network and 64 × 64 patches in batches "
        "of 16, and is not shown the text mirrored."
    )
    replace_table(PAGE, "noisy", header, rows, note)


def text(bench: Bench) -> list[str]:
    clean = [bench.images("text", part) for part in ("train", "test")]
    train, test = ([add_noise(x, SIGMAS["text"], i) for i, x in enumerate(xs)] for xs in clean)
    return _row(bench, "text", train, test[::3], clean[1][::3], psnr)


def real(bench: Bench, name: str) -> list[str]:
    folders = (bench.data / "real" / name / part for part in ("noisy", "clean"))
    noisy, clean = ([np.asarray(Image.open(x)) for x in sorted(f.iterdir())] for f in folders)
    return _row(bench, name, noisy, noisy, clean, partial(_real_psnr, name))


def _row(
    bench: Bench,
    name: str,
    examples: Images,
    noisy: Images,
    clean: Images,
    score: Callable[[np.ndarray, np.ndarray], float],
) -> list[str]:
    start = time.process_time()
    fitted = gpdenoise.fit(examples, workers=bench.workers)
    seconds, base = time.process_time() - start, gpdenoise.load_model("balanced")
    OUT.mkdir(parents=True, exist_ok=True)
    fitted.save(OUT / f"noisy-{name}.gpd")
    # With no gain the two are one model, which is run once.
    scores = {
        model: np.mean(list(map(score, clean, map(bench.denoiser(model), noisy), strict=True)))
        for model in {base, fitted}
    }
    row = [name, *decibels([scores[base], scores[fitted], fitted.gain]), f"{seconds:.0f}"]
    print(*row, flush=True)
    if name not in AGAINST_NOISE2VOID:
        return [*row, "–", "–"]
    # Its score is kept for as long as it has had its share of time.
    kept = OUT / f"noise2void-{name}.json"
    if not kept.exists() or json.loads(kept.read_text())[1] < 0.9 * ITS_TIMES * seconds:
        results = _noise2void(examples, noisy, ITS_TIMES * seconds, name == "text")
        found = np.mean(list(map(score, clean, results, strict=True)))
        kept.write_text(json.dumps([float(found), ITS_TIMES * seconds]))
    found, given = json.loads(kept.read_text())
    return [*row, f"{found:.2f}", f"{given:.0f}"]


def _noise2void(*job: object) -> Images:
    with TemporaryDirectory() as folder:
        (exchange := Path(folder, "job")).write_bytes(pickle.dumps(job))
        command = install(CAREAMICS), "-P", ROOT / "benchmarks/methods/noise2void.py", exchange
        subprocess.run(command, env=os.environ | dict.fromkeys(THREAD_LIMITS, "1"), check=True)
        return pickle.loads(exchange.read_bytes())
