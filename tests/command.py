"""What the tests of the command share."""

from pathlib import Path

import numpy as np
from PIL import Image

import gpdenoise
from gpdenoise import io

CLEAN = np.where(np.arange(32) < 16, 80.0, 170.0) * np.ones((32, 1))


def noisy(*leading, sigma=10):
    return CLEAN + np.random.default_rng(0).normal(0, sigma, (*leading, 32, 32))


def save(name, pixels=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy().astype(np.uint8) if pixels is None else pixels).save(name, **options)


def files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def in_8_bits(values, source):
    """Denoised grey or RGB values, rounded as the command rounds them."""
    return io.picture(np.asarray(source)).holding(values).pixels


def expected(pixels, sigma=10, **options):
    return gpdenoise.denoise(pixels, sigma, model="fast", **options)
