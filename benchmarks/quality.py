"""Score a method on a set. Peers do not change, so their scores are kept, image by image."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .locations import RUNS
from .methods import METHODS, Worker
from .scoring import score, score_image


def measure(worker: Worker, images: Sequence[np.ndarray], sigma: float) -> float:
    """Mean PSNR, computing only what is not kept."""
    if METHODS[worker.name].is_ours:
        return score(worker, images, sigma)
    for index, clean in enumerate(images):
        path = _entry(worker.name, clean, sigma, index)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(str(score_image(worker, clean, sigma, index)))
    return recall(worker.name, images, sigma)


def recall(name: str, images: Sequence[np.ndarray], sigma: float) -> float | None:
    """A peer's mean PSNR, if every image has been scored before."""
    if METHODS[name].is_ours:
        return None
    paths = [_entry(name, clean, sigma, index) for index, clean in enumerate(images)]
    if not all(path.exists() for path in paths):
        return None
    return float(np.mean([float(path.read_text()) for path in paths]))


def _entry(name: str, clean: np.ndarray, sigma: float, index: int) -> Path:
    """Named by the pixels, noise, pins and settings. After editing an adapter, delete these."""
    method = METHODS[name]
    recipe = repr((method.environment.installs, method.options, clean.shape, float(sigma), index))
    return RUNS / "scores" / name / hashlib.sha256(recipe.encode() + clean.tobytes()).hexdigest()
