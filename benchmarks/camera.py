"""A simulated camera: sensor noise, demosaicing, colour, gamma, smoothing, sharpening and JPEG."""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter

GAMMA = 2.2
LUMA = np.array([0.299, 0.587, 0.114])
TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4


def photograph(scene: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A random camera's noise-free and noisy pictures of an RGB scene, from 0 to 255."""
    rng = np.random.default_rng(seed)
    balance = np.array([rng.uniform(1.6, 2.3), 1, rng.uniform(1.3, 2)])
    saturation, photons = rng.uniform(1.2, 1.7), np.exp(rng.uniform(np.log(300), np.log(2500)))
    colour = saturation * np.eye(3) + (1 - saturation) * LUMA
    chroma_blur, luma_blur, sharpening = rng.uniform([0.5, 0.3, 0], [4, 1.2, 1])
    quality, subsampling = int(rng.integers(72, 99)), int(rng.integers(3))
    coring = rng.uniform(0, 90) / np.sqrt(photons)  # detail fainter than this is smoothed away
    rows, columns = np.indices(scene.shape[:2])
    filters = (rows % 2 + columns % 2)[..., None] == np.arange(3)

    def develop(raw: np.ndarray) -> np.ndarray:
        sites = filters * raw[..., None] * balance
        green = convolve(sites[..., 1], TENT * [[0, 1, 0], [1, 2, 1], [0, 1, 0]] / 2, mode="mirror")
        differences = convolve(sites - filters * green[..., None], TENT[..., None], mode="mirror")
        linear = (green[..., None] + differences) @ colour.T
        rgb = 255 * ((linear.clip(0, 1) + 0.01) ** (1 / GAMMA) - 0.123) / 0.882
        luma = rgb @ LUMA
        chroma = gaussian_filter(rgb - luma[..., None], chroma_blur, axes=(0, 1))
        luma = gaussian_filter(luma, luma_blur)
        detail = luma - gaussian_filter(luma, 1.5)
        luma += detail * (sharpening - 0.7 * (1 + sharpening) / (1 + (detail / coring) ** 2))
        return (luma[..., None] + chroma).clip(0, 255)

    light = (scene / 255) ** GAMMA @ np.linalg.inv(colour).T / balance
    raw = (light * filters).sum(-1).clip(0)
    noisy = develop(rng.normal(rng.poisson(raw * photons), 3) / photons)
    file = io.BytesIO()
    Image.fromarray(noisy.round().astype(np.uint8)).save(
        file, "JPEG", quality=quality, subsampling=subsampling
    )
    return develop(raw), np.asarray(Image.open(file), np.float64)
