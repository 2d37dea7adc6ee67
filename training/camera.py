"""A simulated camera: lens, sensor noise, demosaicing, colour, gamma, smoothing and JPEG."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import convolve, convolve1d, gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform

_GAMMA = 2.2
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4
_ALONG = np.array([-1, 2, 2, 2, -1]) / 4
_RED_BLUE = np.array([1, 0, 1])[:, None, None]
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4


def photograph(scene: Array, rng: Generator) -> tuple[Array, Array]:
    """A random camera's noise-free and noisy pictures of a (3, y, x) scene, from 0 to 255."""
    untouched = rng.random() < 0.3  # developed from raw, with no smoothing and often no JPEG
    balance = np.array([rng.uniform(1.4, 2.4), 1, rng.uniform(1.3, 2.4)])[:, None, None]
    saturation = rng.uniform(1.1, 1.9)
    crosstalk = rng.normal(0, 0.1, (3, 3))
    colour = (
        saturation * np.eye(3) + (1 - saturation) * _LUMA + crosstalk - crosstalk.mean(1)[:, None]
    )
    photons = log_uniform(rng, 20, 3000) if untouched else log_uniform(rng, 60, 4000)
    read_noise, toe = log_uniform(rng, 0.7, 5), log_uniform(rng, 0.003, 0.03)
    softness, sharpening = rng.uniform([0.2, 0], [0.5, 0.3] if untouched else [1.1, 1.3])
    contrast, radius = rng.uniform([0, 0.8], [0.7, 2])
    crispness = float(rng.choice([0, rng.random(), 1]))
    rows, columns = np.indices(scene.shape[1:])
    filters = rows % 2 + columns % 2 == np.arange(3)[:, None, None]

    def develop(raw: Array) -> Array:
        balanced = (filters * raw * balance).sum(0)
        green = _green(balanced, filters[1], crispness)
        linear = green + convolve(
            filters * (balanced - green) * _RED_BLUE, _TENT[None], mode="mirror"
        )
        linear = np.tensordot(colour, linear, 1).clip(0, 1)
        black, white = np.array([toe, 1 + toe]) ** (1 / _GAMMA)
        tone = ((linear + toe) ** (1 / _GAMMA) - black) / (white - black)
        rgb = _blur(255 * (tone + contrast * tone * (1 - tone) * (2 * tone - 1)), softness)
        luma = np.tensordot(_LUMA, rgb, 1)
        return rgb + sharpening * (luma - _blur(luma, radius))

    light = _blur((scene / 255) ** _GAMMA, rng.uniform(0.2, 1)) * min(log_uniform(rng, 0.08, 2), 1)
    raw = (np.tensordot(np.linalg.inv(colour), light, 1) / balance * filters).sum(0).clip(0)
    clean = develop(raw)
    shot = rng.normal(rng.poisson(raw * photons), read_noise)
    if rng.random() < 0.1:
        shot += rng.normal(0, read_noise * rng.uniform(0.05, 0.4), (len(shot), 1))
    shot = shot / photons
    noise = develop(shot.clip(0) if rng.random() < 0.5 else shot) - clean
    bias = _bias(clean, noise)
    clean = clean + bias
    if untouched:
        noisy = clean + noise - bias
        return clean.clip(0, 255), saved(noisy, rng) if rng.random() < 0.3 else noisy.round().clip(
            0, 255
        )
    return clean.clip(0, 255), saved(clean + _smoothed(noise - bias, clean, rng), rng)


def _green(mosaic: Array, known: Array, crispness: float) -> Array:
    """From the neighbours' mean, to following edges as Hamilton and Adams do."""
    guesses = [convolve1d(mosaic, _ALONG, axis, mode="mirror") for axis in (0, 1)]
    slopes = [
        abs(convolve1d(mosaic, [1, 0, -1], axis, mode="mirror"))
        + abs(convolve1d(mosaic, [1, 0, -2, 0, 1], axis, mode="mirror"))
        + 1e-9
        for axis in (0, 1)
    ]
    share = 1 / (1 + (slopes[0] / slopes[1]) ** (8 * crispness**4))
    crisp = np.where(known, mosaic, share * guesses[0] + (1 - share) * guesses[1])
    return crispness * crisp + (1 - crispness) * convolve(mosaic * known, _CROSS, mode="mirror")


def _bias(clean: Array, noise: Array) -> Array:
    """The mean of many shots keeps what clipping and gamma add, which depends on the colour."""
    tone = clean.reshape(3, -1) / 255
    terms = np.concatenate([tone[:1] ** 0, tone, *(np.exp(-k * tone.clip(0)) for k in (5, 20))])
    terms = np.concatenate([terms, np.exp(8 * (tone.clip(0, 1) - 1))])
    gram = terms @ terms.T + 0.3 * np.eye(len(terms))
    return (np.linalg.solve(gram, terms @ noise.reshape(3, -1).T).T @ terms).reshape(noise.shape)


def _smoothed(noise: Array, clean: Array, rng: Generator) -> Array:
    """The camera's own denoiser: mostly in chroma, at fine scales, and where nothing goes on."""
    luma: Array = np.tensordot(_LUMA, noise, 1)
    chroma = _blur(noise - luma, log_uniform(rng, 0.4, 6)) * rng.choice([1, 1, rng.uniform(1, 2.5)])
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
