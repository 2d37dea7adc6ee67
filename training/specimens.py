"""What a microscope, a scanner or a telescope is pointed at. Each is (y, x), and never negative."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform
from training.textures import clouds


def _filaments(rng: Generator, side: int) -> Array:
    """Actin, microtubules, neurites, or the short worms of mitochondria."""
    total = np.zeros((side, side))
    heading, spread = rng.uniform(0, np.pi), rng.choice([0.15, 0.5, 3])
    length, bend = log_uniform(rng, 4, 80), log_uniform(rng, 0.01, 0.4)
    count, width = int(log_uniform(rng, 15, 500) / length**0.7) + 1, log_uniform(rng, 1.5, 8)
    for _ in range(3):  # layers add where they cross
        page = Image.new("L", (2 * side,) * 2)
        draw = ImageDraw.Draw(page)
        for _ in range(count):
            angle = rng.normal(heading, spread) + rng.normal(0, bend, int(length) + 1).cumsum()
            path = 6 * np.exp(1j * angle).cumsum()
            path += complex(*rng.uniform(0, 2 * side, 2)) - path.mean()
            shade, thickness = int(log_uniform(rng, 50, 255)), round(width * rng.uniform(0.7, 1.4))
            draw.line(path.view(float).tolist(), shade, thickness)
        total += np.asarray(page.reduce(2)) / 255
    return total


def _cells(rng: Generator, side: int) -> Array:
    """Nuclei or organs: mottled bodies, some with a bright rim."""
    size = log_uniform(rng, 8, 80)
    depth = (clouds(rng, side, size, 4) - rng.uniform(-0.7, 1.2)) * size / rng.uniform(2, 8)
    mottle = np.exp(rng.uniform(0, 0.6) * clouds(rng, side, log_uniform(rng, 1.5, 15)))
    rim = rng.choice([0, 0, 1, 3]) * np.exp(-((depth / 2) ** 2))
    return (depth.clip(0, 1) + rim) * mottle


def _network(rng: Generator, side: int) -> Array:
    """Membranes, a reticulum or trabeculae."""
    size = log_uniform(rng, 4, 40)
    ridge = np.exp(-((clouds(rng, side, size, 4) * size / rng.uniform(2, 7)) ** 2))
    return ridge * np.exp(rng.uniform(0, 0.8) * clouds(rng, side, 2 * size))


def _puncta(rng: Generator, side: int) -> Array:
    """Vesicles, single molecules or stars."""
    count, field = int(log_uniform(rng, 3, 500)), np.zeros((2 * side, 2 * side), np.float32)
    field[tuple(rng.integers(2 * side, size=(2, count)))] = rng.lognormal(
        0, rng.uniform(0.1, 1.6), count
    )
    width = log_uniform(rng, 0.8, 4)
    return gaussian_filter(field, width)[::2, ::2] * 2 * np.pi * width**2 * 2


def _haze(rng: Generator, side: int) -> Array:
    """A nebula, or tissue out of focus."""
    field = clouds(rng, side, log_uniform(rng, 10, 100), rng.uniform(0.7, 2.5))
    return 0.3 * np.exp(rng.uniform(0.1, 1) * field)


def _anatomy(rng: Generator, side: int) -> Array:
    """Folded layers of a few tissues, each of its own brightness."""
    field = clouds(rng, 2 * side, log_uniform(rng, 20, 150), rng.uniform(1.5, 3))
    borders = np.sort(rng.normal(0, 1, rng.integers(2, 7)))
    tissue = rng.uniform(0, 1, len(borders) + 1) * (rng.random(len(borders) + 1) > 0.2)
    flat = tissue[np.searchsorted(borders, field)].reshape(side, 2, side, 2).mean((1, 3))
    return flat * np.exp(rng.uniform(0, 0.15) * clouds(rng, side, log_uniform(rng, 2, 20)))


_KINDS: dict[Callable[[Generator, int], Array], float] = {
    _filaments: 0.28,
    _cells: 0.2,
    _network: 0.12,
    _puncta: 0.2,
    _haze: 0.08,
    _anatomy: 0.12,
}


def specimen(rng: Generator, side: int) -> Array:
    """One or two kinds of structure, unevenly lit."""
    kinds = rng.choice(len(_KINDS), rng.integers(1, 3), p=list(_KINDS.values()))
    layers = [list(_KINDS)[kind](rng, side) * log_uniform(rng, 0.3, 1) for kind in kinds]
    light = np.exp(rng.uniform(0, 0.7) * clouds(rng, side, 60, 4))
    if rng.random() < 0.25:  # much of a slide is empty
        light *= (clouds(rng, side, 60, 4) * 4 - rng.uniform(-2, 4)).clip(0, 1)
    return np.sum(layers, 0) * light


def imaged(rng: Generator, scene: Array) -> Array:
    """Through optics, with some light from out of focus."""
    sharp = gaussian_filter(scene, log_uniform(rng, 0.5, 2.8), axes=(-2, -1))
    if rng.random() < 0.4:
        return sharp
    glow = gaussian_filter(scene, log_uniform(rng, 3, 12), axes=(-2, -1), truncate=3)
    return sharp + log_uniform(rng, 0.2, 4) * glow
