"""The scoring protocol: how a set is read, made noisy and scored."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

Denoiser = Callable[[np.ndarray, float], np.ndarray]

PEAK = 255.0
# The sets that are scored in colour by convention; BSDS is stored in colour but scored in grey.
COLOUR_SETS = {"cbsd68", "mcmaster"}


def read_set(folder: Path, *, colour: bool | None = None) -> list[np.ndarray]:
    """The folder's images in sorted order, as float64 from 0 to 255."""
    if colour is None:
        colour = folder.name in COLOUR_SETS
    mode = "RGB" if colour else "L"
    return [
        np.asarray(Image.open(path).convert(mode), dtype=np.float64)
        for path in sorted(folder.iterdir())
    ]


def add_noise(clean: np.ndarray, sigma: float, index: int) -> np.ndarray:
    """The noisy copy of image number `index` of a set, neither clipped nor rounded."""
    return clean + np.random.default_rng(index).normal(0, sigma, clean.shape)


def psnr(clean: np.ndarray, result: np.ndarray) -> float:
    """PSNR in dB of `result`, once clipped to 0..255."""
    return float(10 * np.log10(PEAK**2 / np.mean((np.clip(result, 0, PEAK) - clean) ** 2)))


def score_image(denoiser: Denoiser, clean: np.ndarray, sigma: float, index: int) -> float:
    """PSNR of `denoiser(noisy, sigma)` on image number `index` of a set."""
    return psnr(clean, denoiser(add_noise(clean, sigma, index), sigma))


def score(denoiser: Denoiser, images: Sequence[np.ndarray], sigma: float) -> float:
    """Mean PSNR over a set."""
    return float(np.mean([score_image(denoiser, x, sigma, i) for i, x in enumerate(images)]))


def centre_crop(image: np.ndarray, side: int) -> np.ndarray:
    """The middle `side` × `side` pixels, or as many as the image has."""
    top, left = (max(length - side, 0) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]
