"""Fine, even textures, which are the easiest to take for noise. Each has about unit variance."""

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import gaussian_filter, maximum_filter
from scipy.spatial import KDTree

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform
from gpdenoise.grain import radial_frequency


def clouds(rng: Generator, side: int, size: float, roughness: float = 2) -> Array:
    """A random field, whose features are about `size` pixels across."""
    frequency = radial_frequency((side, side))[:, : side // 2 + 1]
    spectrum = fft.rfft2(rng.standard_normal((side, side), np.float32))
    field = fft.irfft2(spectrum * (1 + (2 * size * frequency) ** 2) ** -(roughness / 2 + 0.5))
    return (field - field.mean()) / field.std()


def _packed(rng: Generator, side: int) -> Array:
    """Grains or cells that touch but do not overlap."""
    size = log_uniform(rng, 0.7, 3)
    field = gaussian_filter(rng.standard_normal((side, side)), size)
    centres = np.argwhere(field == maximum_filter(field, 3))
    pixels = np.indices((side, side)).reshape(2, -1).T
    distance, nearest = KDTree(centres + rng.uniform(-0.5, 0.5, centres.shape)).query(pixels, 2)
    depth = np.minimum(np.diff(distance)[:, 0], size * rng.uniform(1, 4))
    shade = rng.lognormal(0, rng.uniform(0, 0.4), len(centres))[nearest[:, 0]]
    return (depth * shade).reshape(side, side) * rng.choice([1, 1, -1])


def _relief(rng: Generator, side: int) -> Array:
    """Plaster, paper or skin, lit from one side."""
    height = clouds(rng, side, log_uniform(rng, 3, 14), rng.uniform(2, 4))
    height = np.tanh(rng.uniform(0.3, 2) * (height + rng.normal()))
    return np.tensordot(rng.normal(size=2), np.gradient(height), 1)


def _weave(rng: Generator, side: int) -> Array:
    """Cloth, a lattice or fringes."""
    y, x = np.indices((side, side)) + rng.uniform(0, 2.5) * clouds(rng, side, 50, 4)
    period, angle = log_uniform(rng, 2.6, 12), rng.uniform(0, np.pi)
    angles = angle + np.array([[0], [0, np.pi / 2], [0, np.pi / 3, -np.pi / 3]][rng.integers(3)])
    waves = sum(np.cos(2 * np.pi / period * (y * np.cos(a) + x * np.sin(a))) for a in angles)
    return waves * np.exp(rng.uniform(0, 0.5) * clouds(rng, side, 8))


def _fur(rng: Generator, side: int) -> Array:
    """Hair, pile or fibres: specks drawn out along a direction that wanders."""
    specks = rng.standard_normal((side, side), np.float32)
    specks *= abs(specks) ** rng.uniform(0, 1.5)
    wander = rng.uniform(0.15, 0.9) * clouds(rng, side, log_uniform(rng, 15, 80), 3)
    heading = np.exp(1j * (rng.uniform(0, np.pi) + wander))
    y, x = np.indices((side, side))
    reach, field = round(log_uniform(rng, 1, 6)), np.zeros_like(specks)
    for step in range(-reach, reach + 1):
        rows, columns = (np.rint(step * part).astype(int) for part in (heading.imag, heading.real))
        field += specks[(y + rows) % side, (x + columns) % side]
    width = log_uniform(rng, 0.4, 1.3)
    return gaussian_filter(field, width) - rng.random() * gaussian_filter(field, 2.5 * width)


def _grit(rng: Generator, side: int) -> Array:
    """Grains too small to have shapes. Only their patchiness tells them from noise."""
    grains = np.exp(rng.uniform(0.1, 0.5) * clouds(rng, side, log_uniform(rng, 1.5, 4), 2))
    patches = np.exp(rng.uniform(0.25, 0.6) * clouds(rng, side, log_uniform(rng, 10, 40), 3))
    return (grains - grains.mean()) * patches * rng.choice([1, 1, -1])


# Shares in a specimen, and in a photo, where grit looks like noise that follows the level.
_KINDS = {
    _packed: (0.25, 0.2),
    _relief: (0.18, 0.27),
    _weave: (0.12, 0.15),
    _fur: (0.15, 0.38),
    _grit: (0.3, 0),
}


def texture(rng: Generator, side: int, scene: Array | None = None) -> Array:
    """One of any kind, over all of the picture or a part, which may be a thing in `scene`."""
    shares = [share[scene is not None] for share in _KINDS.values()]
    field = list(_KINDS)[rng.choice(len(_KINDS), p=shares)](rng, side)
    ground = clouds(rng, side, 70, 4)
    if scene is not None and rng.random() < 0.6:
        ground = gaussian_filter(np.tensordot(rng.normal(size=len(scene)), scene, 1), 2)
        ground = (ground - ground.mean()) / (ground.std() + 1e-9)
    cover = (3 * ground + rng.uniform(-2, 6)).clip(0, 1)
    return cover * (field - field.mean()) / (field.std() + 1e-9)
