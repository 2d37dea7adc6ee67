"""Dense print, which has no flat ground to show its noise. Each gives ink, from 0 to 1."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform
from training.text import font_path
from training.textures import clouds

_FINE = 3  # ink is laid this much larger, then reduced
_FONTS = ("DejaVuSans", "DejaVuSerif", "STIXGeneral", "STIXGeneralItalic")
_LETTERS = list(string.ascii_letters + string.digits + " " * 10)


def _code(rng: Generator, side: int) -> Array:
    """Random squares, as in a QR code. Smaller ones, which the network cannot tell from noise,
    would teach it to leave all print alone."""
    size = log_uniform(rng, 5, 40)
    angle = rng.choice([0, 0, 0.03, 1]) * rng.normal()
    y, x = (np.indices((_FINE * side,) * 2, np.float32) + 0.5) / np.float32(_FINE * size)
    rows, columns = (
        np.floor(a * np.cos(angle) + b * np.sin(angle)).astype(int) % 256
        for a, b in ((y, x), (x, -y))
    )
    squares = rng.random((256, 256)) < rng.uniform(0.3, 0.7)
    return squares[rows, columns]


def _halftone(rng: Generator, side: int) -> Array:
    period, angle = _FINE * log_uniform(rng, 4, 10), rng.uniform(0, np.pi)
    y, x = np.indices((_FINE * side,) * 2, np.float32) * np.float32(2 * np.pi / period)
    screen = sum(np.cos(y * np.cos(a) + x * np.sin(a)) for a in (angle, angle + np.pi / 2))
    tone = clouds(rng, side, log_uniform(rng, 10, 80)).repeat(_FINE, 0).repeat(_FINE, 1)
    return np.asarray(screen > 0.7 * tone)


def _lettering(rng: Generator, side: int) -> Array:
    height = int(_FINE * log_uniform(rng, 10, 50))
    page = Image.new("L", (_FINE * side,) * 2)
    draw, font = ImageDraw.Draw(page), ImageFont.truetype(font_path(rng.choice(_FONTS)), height)
    boldness = int(rng.integers(0, 2 + height // 25)) * (rng.random() < 0.3)
    for top in range(-height // 2, page.height, int(height * rng.uniform(1, 1.7))):
        line = "".join(rng.choice(_LETTERS, 3 + 2 * page.width // height))
        draw.text((-int(rng.integers(height)), top), line, 255, font, stroke_width=boldness)
    return np.asarray(page) / 255


def printed(rng: Generator, side: int) -> Array:
    """RGB as (3, y, x), from 0 to 255."""
    fine = (_code, _halftone, _lettering)[rng.choice(3, p=(0.22, 0.05, 0.73))](rng, side)
    ink = fine.reshape(side, _FINE, side, _FINE).mean((1, 3))
    ink = gaussian_filter(ink, rng.choice([0, 0, 0.4, 0.7]))
    dark, light = (
        rng.uniform(*ends) + rng.normal(0, 8, (3, 1, 1)) for ends in ((5, 70), (150, 245))
    )
    return (light + (dark - light) * (ink if rng.random() < 0.8 else 1 - ink)).clip(0, 255)
