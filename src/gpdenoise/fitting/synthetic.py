"""Drawn images, for what photos lack: text, line art, points on dark ground, repeats, emptiness.

Each is float RGB on the scale of 0 to 255, though high contrast may go far past it.
"""

import string
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter, map_coordinates

from gpdenoise.arrays import Array

_FINE = 3  # shapes are drawn this much larger, then reduced, to soften their edges
_LETTERS = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _colour(rng: Generator) -> Array:
    return np.clip(rng.uniform(0, 255) + rng.normal(0, rng.choice([4, 40]), 3), 0, 255)


def _inked(rng: Generator, ink: Array) -> Array:
    """Ink, from 0 to 1, on paper: mostly black on white or the reverse."""
    ink = gaussian_filter(ink, rng.choice([0, 0.5, 0.9]))[..., None]
    paper = _colour(rng)
    pen = _colour(rng) if rng.random() < 0.3 else np.full(3, 255.0 * (paper.mean() < 128))
    return paper + ink * (pen - paper)


def _text(rng: Generator, side: int) -> Array:
    height = int(_FINE * log_uniform(rng, 9, 36))
    page = Image.new("L", (side * _FINE,) * 2)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(height)
    boldness = int(rng.integers(0, 1 + height // 30))
    for top in range(-int(rng.integers(height)), page.height, int(height * rng.uniform(1, 1.6))):
        line = "".join(rng.choice(_LETTERS, 3 + 2 * page.width // height))
        draw.text((-int(rng.integers(height)), top), line, 255, font, stroke_width=boldness)
    return _inked(rng, np.asarray(page.reduce(_FINE)) / 255)


def _line_art(rng: Generator, side: int) -> Array:
    page = Image.new("L", (side * _FINE,) * 2)
    draw = ImageDraw.Draw(page)
    for _ in range(rng.integers(2, 25)):
        x, y = np.sort(rng.uniform(-0.3, 1.3, (2, 2)) * page.width)
        outline = (draw.ellipse, draw.rectangle)[rng.integers(2)]
        shade, width = int(rng.integers(80, 256)), int(rng.integers(1, 4 * _FINE))
        if rng.random() < 0.5:
            outline((x[0], y[0], x[1], y[1]), outline=shade, width=width)
        else:
            draw.line((rng.uniform(-0.3, 1.3, 4) * page.width).tolist(), shade, width)
    return _inked(rng, np.asarray(page.reduce(_FINE)) / 255)


def _empty(rng: Generator, side: int) -> Array:
    slope = rng.normal(0, rng.choice([0, 0.1, 1.0]), 2)
    return _colour(rng) + np.tensordot(slope, np.indices((side, side)), 1)[..., None]


def _points(rng: Generator, side: int) -> Array:
    """Stars, beads or cells."""
    count, pixels = int(np.exp(rng.uniform(0.5, 4.5))), np.arange(side)
    widths = np.exp(rng.uniform(-0.5, 1.0) + rng.choice([0, 0.6]) * rng.normal(0.5, 1, (count, 1)))
    ys, xs = (
        np.exp(-0.5 * ((pixels - rng.uniform(0, side, (count, 1))) / widths) ** 2) for _ in "yx"
    )
    peaks = np.exp(rng.normal(rng.uniform(3, 6), 1.2, (count, 1))) * rng.uniform(0.6, 1, (count, 3))
    return _empty(rng, side) + np.stack([(ys.T * peak) @ xs for peak in peaks.T], axis=-1)


def _leaves(rng: Generator, side: int) -> Array:
    """Overlapping shapes of every size."""
    page = Image.new("RGB", (side * _FINE,) * 2, tuple(_colour(rng).astype(int)))
    draw = ImageDraw.Draw(page)
    for radius in np.sort(side * _FINE / rng.uniform(1, 25, rng.integers(4, 60)))[::-1]:
        circle = (*rng.uniform(0, page.width, 2), radius)
        corners, fill = int(rng.choice([3, 4, 4, 40])), tuple(_colour(rng).astype(int))
        draw.regular_polygon(circle, corners, rng.uniform(0, 90), fill)
    return np.asarray(page.reduce(_FINE), np.float64)


def _repeats(rng: Generator, side: int) -> Array:
    """A motif tiled in perspective, like windows, bricks or weave."""
    motif = np.array([_colour(rng) for _ in range(3)])[rng.integers(0, 3, rng.integers(1, 5, 2))]
    motif = motif.repeat(rng.integers(1, 4, len(motif)), axis=0)
    angle = rng.choice([0.05, 2.0]) * rng.normal()
    y, x = (np.indices((2 * side, 2 * side)) - side) / 2
    scale = rng.uniform(1.2, 6) * np.exp(rng.normal(0, 0.003) * x + rng.normal(0, 0.003) * y)
    where = np.array([y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)])
    index = np.arange(motif.size // 3).reshape(motif.shape[:2])
    tiled = motif.reshape(-1, 3)[map_coordinates(index, where / scale, order=0, mode="grid-wrap")]
    soft = gaussian_filter(tiled, rng.uniform(0.8, 1.6), axes=(0, 1))[::2, ::2]
    return 128 + (soft - 128) * rng.uniform(0.2, 1)


_KINDS: dict[Callable[[Generator, int], Array], float] = {
    _text: 0.2,
    _line_art: 0.12,
    _points: 0.25,
    _leaves: 0.13,
    _repeats: 0.25,
    _empty: 0.05,
}


def drawing(rng: Generator, side: int) -> Array:
    """One square image of a random kind."""
    kind = list(_KINDS)[rng.choice(len(_KINDS), p=list(_KINDS.values()))]
    contrast = np.exp(rng.uniform(0, 6)) if rng.random() < 0.12 else 1.0
    return kind(rng, side) * contrast
