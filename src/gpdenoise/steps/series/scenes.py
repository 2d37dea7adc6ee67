"""How the frames of a noisy film, (frame, y, x), are related."""

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.steps.series.frames import binned

MOVING = 0.78  # of the change: the contours of a volume drift too, but less is explained
SMOOTH = 0.87


def finest_steps(film: Floats) -> Floats:
    """The change in the finest detail from each frame to the next, scaled as white noise is."""
    fine = np.diff(np.diff(film, axis=1)[:, ::2], axis=2)[:, :, ::2]
    return np.diff(fine, axis=0) / 8**0.5


def roughness(film: Floats) -> float:
    """1 if the finest detail is fresh in each frame, and less if frames are copies or blends."""
    steps = finest_steps(film)
    if not steps.any() or len(steps) == 1:
        return float(steps.any())
    energies = [binned(np.square(values), 8) for values in (steps, np.diff(steps, axis=0))]
    # The quietest parts say most of the noise. A quantile passes over the odd frame, such as b = 0.
    level = energies[0].mean(0)
    is_quiet = (level > 0) & (level <= np.median(level[level > 0] if level.any() else 0))
    first, second = (np.quantile(energy[:, is_quiet].sum(1), 0.6) for energy in energies)
    return float(second / 3 / first) if first else 0.0


def unevenness(film: Floats) -> float:
    """The ratio between frames' finest detail: near 1 unless their noise jumps, or drifts far."""
    levels = np.log(np.abs(np.diff(np.diff(film, axis=1), axis=2)).mean((1, 2)) + 1e-20)
    drift = np.ptp(np.quantile(levels, [0.05, 0.95]))
    return float(np.exp(max(np.quantile(np.abs(np.diff(levels)), 0.75), drift / 4)))


def likeness(film: Floats) -> float:
    """The typical correlation of neighbouring frames' detail, at the scale where it is greatest."""
    found = []
    for side in (2, 4, 8):
        coarse = binned(film, side)
        detail = np.concatenate([np.diff(coarse, axis=a).reshape(len(film), -1) for a in (1, 2)], 1)
        detail -= detail.mean(1, keepdims=True)
        detail /= np.linalg.norm(detail, axis=1, keepdims=True).clip(1e-20)
        found.append(np.quantile((detail[1:] * detail[:-1]).sum(1), 0.25))
    return float(max(found))
