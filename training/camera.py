"""A simulated camera: lens, sensor noise, demosaicing, colour, gamma, smoothing and JPEG."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform

_GAMMA = 2.2
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4


def photograph(scene: Array, rng: Generator) -> tuple[Array, Array]:
    """A random camera's noise-free and noisy pictures of a (3, y, x) scene, from 0 to 255."""
    balance = np.array([rng.uniform(1.4, 2.4), 1, rng.uniform(1.3, 2.4)])[:, None, None]
    saturation = rng.uniform(1.2, 1.8)
    colour = saturation * np.eye(3) + (1 - saturation) * _LUMA
    photons, read_noise = log_uniform(rng, 80, 4000), rng.uniform(1, 4)
    softness, sharpening = rng.uniform([0.35, 0], [1.1, 1.3])
    rows, columns = np.indices(scene.shape[1:])
    filters = rows % 2 + columns % 2 == np.arange(3)[:, None, None]

    def develop(raw: Array) -> Array:
        sites = filters * raw * balance
        green = convolve(sites[1], _CROSS, mode="mirror")
        linear = green + convolve(sites - filters * green, _TENT[None], mode="mirror")
        linear = np.tensordot(colour, linear, 1).clip(0, 1)
        rgb = _blur(255 * ((linear + 0.01) ** (1 / _GAMMA) - 0.123) / 0.882, softness)
        luma = np.tensordot(_LUMA, rgb, 1)
        return rgb + sharpening * (luma - _blur(luma, 1.3))

    light = _blur((scene / 255) ** _GAMMA, rng.uniform(0.2, 1)) * min(log_uniform(rng, 0.15, 2), 1)
    raw = (np.tensordot(np.linalg.inv(colour), light, 1) / balance * filters).sum(0).clip(0)
    clean = develop(raw)
    noise = develop(rng.normal(rng.poisson(raw * photons), read_noise) / photons) - clean
    # The mean of many shots keeps the bias that clipping and gamma give to noise.
    bias = _blur(noise.mean(0), 8)
    clean = clean + bias
    noisy = clean + _smoothed(noise - bias, clean, rng)
    return clean.clip(0, 255), saved(noisy, rng)


def _smoothed(noise: Array, clean: Array, rng: Generator) -> Array:
    """The camera's own denoiser: mostly in chroma, at fine scales, and where nothing goes on."""
    luma: Array = np.tensordot(_LUMA, noise, 1)
    chroma = _blur(noise - luma, log_uniform(rng, 0.5, 5))
    if rng.random() < 0.2:
        return luma + chroma
    seen = np.tensordot(_LUMA, clean, 1) + luma
    activity = _blur((seen - _blur(seen, 2)) ** 2, rng.uniform(0.6, 2)) / (luma.var() + 1e-6)
    flat = 1 / (1 + activity / log_uniform(rng, 0.5, 8))
    luma = luma - rng.uniform(0, 0.9) * flat * (luma - _blur(luma, log_uniform(rng, 1, 4)))
    return luma + chroma * (1 - rng.uniform(0, 0.7) * flat)


def saved(rgb: Array, rng: Generator, *, always: bool = False) -> Array:
    """In 8 bits, and usually or `always` as a JPEG, which an editor may then save again."""
    picture = Image.fromarray(np.moveaxis(rgb, 0, -1).round().clip(0, 255).astype(np.uint8))
    if always or rng.random() < 0.85:
        picture = _compressed(picture, 101 - log_uniform(rng, 2, 28), int(rng.integers(3)))
    if rng.random() < 0.2:
        picture = _compressed(picture, rng.uniform(70, 92), subsampling=2)
    return np.moveaxis(np.asarray(picture, np.float64), -1, 0)


def _compressed(picture: Image.Image, quality: float, subsampling: int) -> Image.Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=round(quality), subsampling=subsampling)
    return Image.open(file)


def _blur(values: Array, width: float) -> Array:
    return gaussian_filter(values, width, axes=(-2, -1), truncate=3)
