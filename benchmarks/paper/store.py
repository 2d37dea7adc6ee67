"""Everything that takes time is kept under runs/paper, so that a run can stop and resume."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from gpdenoise.atomic import written_whole
from gpdenoise.steps import Observed, estimates
from training.paper import first_steps, initial_estimates

from ..locations import RUNS

Made = TypeVar("Made")
KEPT = RUNS / "paper"
_initial, _first = cache(initial_estimates), cache(first_steps)


def keep[Made](path: Path, make: Callable[[], Made], save: Callable[[Path, Made], object]) -> Path:
    """Make a file unless an earlier run did."""
    if not path.exists():
        made = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path, overwrite=True) as temporary:
            save(temporary, made)
    return path


def kept_estimate(
    stem: Path, name: str, noisy: Observed, make: Callable[[], np.ndarray]
) -> np.ndarray:
    """Stored as the change to the noisy planes, which half precision holds well enough."""
    path = stem.with_name(f"{stem.name}-{name}.npy")
    keep(path, lambda: (make() - noisy.planes).astype(np.float16), np.save)
    return noisy.planes + np.load(path)


def first_estimates(stem: Path, noisy: Observed) -> list[np.ndarray]:
    """BM3D, EPLL, LSSC and their mean."""
    initial = [
        kept_estimate(stem, name, noisy, lambda step=step: step(noisy, ()))
        for name, step in _initial().items()
    ]
    return estimates(_first()[len(initial) :], noisy, initial)
