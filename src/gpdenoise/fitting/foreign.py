"""Content that no example has, from which a fitted model learns when to fall back."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import drawing, log_uniform

_PIXELS_PER_MARK = 1500


def scene(shape: tuple[int, ...], rng: Generator) -> Array:
    """A drawing under a photo's grain, as (sample, y, x) from 0 to 1."""
    samples, height, width = shape
    rgb = drawing(rng, max(height, width))[:height, :width].transpose(2, 0, 1) / 255
    texture = sum(
        rng.exponential(0.03) * blur * gaussian_filter(rng.normal(size=(height, width)), blur)
        for blur in (0.6, 1.2, 2.5, 6)
    )
    patchy = gaussian_filter(rng.normal(size=(height, width)), 8) > rng.normal(0, 0.04)
    return ((rgb if samples == 3 else rgb.mean(0, keepdims=True)) + texture * patchy).clip(0, 1)


def marks(shape: tuple[int, ...], noise_std: float, rng: Generator) -> Array:
    """Spots, strokes and scribbles to add to a (y, x) plane, from barely visible to plain."""
    marked, (y, x) = np.zeros(shape), np.indices(shape)
    for _ in range(1 + marked.size // _PIXELS_PER_MARK):
        centre = rng.uniform(0, shape)
        if rng.random() < 0.4:
            radius = np.exp(rng.uniform(0.4, 2.2))
            distance = np.hypot(y - centre[0], x - centre[1]) / radius
            mark = np.exp(-(distance ** rng.choice([2, 6])))
        else:
            mark = _stroke(shape, centre, rng)
        visibility = log_uniform(rng, 4, 40)  # to a matched filter
        height = visibility / max(float(np.linalg.norm(mark)), 1)
        marked += rng.choice([-1, 1]) * height * noise_std * mark
    return marked


def _stroke(shape: tuple[int, ...], start: Array, rng: Generator) -> Array:
    steps, curl = rng.integers(20, 140), rng.choice([0.02, 0.4])
    heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, curl, steps).cumsum()
    path = (start + 0.5 * np.column_stack([np.sin(heading), np.cos(heading)]).cumsum(0)).astype(int)
    ink = np.zeros(shape)
    ink[tuple(path[((path >= 0) & (path < shape)).all(axis=1)].T)] = 1
    ink = gaussian_filter(ink, rng.uniform(0.4, 1.2))
    return ink / max(ink.max(), 1e-9)
