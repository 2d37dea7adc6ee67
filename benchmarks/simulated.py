"""Clean series whose truth is known: a calcium film and a diffusion scan."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal


def smooth_field(rng: np.random.Generator, shape: tuple[int, ...], width) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal(shape), width, mode="wrap")
    return field / field.std()


def transients(rng: np.random.Generator, frames: int, rate: float = 0.02) -> np.ndarray:
    """Sudden rises of about 1, which decay over some ten frames."""
    spikes = (rng.random(frames) < rate) * rng.uniform(0.5, 1.5, frames)
    return signal.lfilter([1], [1, -np.exp(-1 / rng.uniform(6, 14))], spikes)


def cell(side: int, y: float, x: float, radius: float) -> np.ndarray:
    distance = np.hypot(*(np.indices((side, side)) - np.reshape([y, x], (2, 1, 1))))
    return 1 / (1 + np.exp(np.minimum((distance - radius) / 0.7, 50)))


def calcium_film(frames: int = 300, side: int = 96, seed: int = 0) -> np.ndarray:
    """Cells that fire on their own, over textured neuropil that swells and fades, as (t, y, x)."""
    rng = np.random.default_rng(seed)
    ground = 60 + 8 * smooth_field(rng, (side, side), 6) + 4 * smooth_field(rng, (side, side), 1.2)
    film = ground * (1 + 0.04 * smooth_field(rng, (frames, side, side), (12, 25, 25)))
    for _ in range(side**2 // 300):
        shape = rng.uniform(20, 50) * cell(side, *rng.uniform(0, side, 2), rng.uniform(3, 5))
        film += shape * (0.5 + 1.5 * transients(rng, frames))[:, None, None]
    return film


class Diffusion(NamedTuple):
    scan: np.ndarray  # (volume, z, y, x)
    design: np.ndarray  # from a tensor's six terms and log S0 to each volume's log signal
    head: np.ndarray
    white_matter: np.ndarray
    noise_map: np.ndarray  # about 1, and greatest in the middle


def tensor_design(b: np.ndarray, directions: np.ndarray) -> np.ndarray:
    x, y, z = directions.T
    terms = np.stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z], axis=1)
    return np.column_stack([-b[:, None] * terms, np.ones(len(b))])


def diffusion_scan(volumes: int = 60, shape=(14, 64, 64), seed: int = 0) -> Diffusion:
    """Fluid, grey matter, and white matter with two winding fibre bundles, at b = 0 and 1000."""
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((volumes, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    b = np.where(np.arange(volumes) % 15 == 0, 0.0, 1.0)
    along = b[:, None, None, None]

    def bundle() -> np.ndarray:
        fibre = np.array([smooth_field(rng, shape, 3) for _ in range(3)])
        cosine = np.tensordot(directions, fibre / np.linalg.norm(fibre, axis=0), 1)
        return np.exp(-along * (0.35 + 1.3 * cosine**2))

    folds = smooth_field(rng, shape, 1.8)
    white, fluid = (1 + np.tanh(4 * folds)) / 2, (1 + np.tanh(-4 * (folds + 1.2))) / 2
    second = (1 + np.tanh(2 * smooth_field(rng, shape, 3) - 1)) / 4
    scan = 700 * white * ((1 - second) * bundle() + second * bundle())
    scan += 1000 * (1 - white - fluid) * np.exp(-0.85 * along) + 1800 * fluid * np.exp(-3 * along)
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, n) for n in shape[1:]), indexing="ij"))
    head = np.broadcast_to(radius < 0.85, shape)
    scan *= head * (1 + 0.04 * smooth_field(rng, shape, 0.7))
    noise_map = 0.7 + 0.7 * np.exp(-2 * radius**2)
    return Diffusion(scan, tensor_design(b, directions), head, head & (white > 0.9), noise_map)


def fa_and_md(signals: np.ndarray, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fractional anisotropy and mean diffusivity, from (volume, voxel) signals."""
    terms = np.linalg.lstsq(design, np.log(np.maximum(signals, 1)), rcond=None)[0]
    values = np.linalg.eigvalsh(terms[[0, 3, 4, 3, 1, 5, 4, 5, 2]].T.reshape(-1, 3, 3))
    md = values.mean(1)
    spread = np.square(values - md[:, None]).sum(1)
    return np.sqrt(1.5 * spread / np.maximum(np.square(values).sum(1), 1e-12)), md
