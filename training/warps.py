"""Photos seen from new angles, and cut up into the repeats and long edges of buildings."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform


def slanted(rng: Generator, rgb: Array, side: int, stretch: float = 1) -> Array:
    """The middle of a square picture, turned and in perspective. It needs twice `side`."""
    angle = rng.choice([0.08, 2.0]) * rng.normal()
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    view, fine = np.eye(3), 2 * side
    view[:2, :2] = [[1 / stretch, rng.normal(0, 0.1) / stretch], [0, 1]] @ turn
    view[:2] *= rng.uniform(0.45, 0.6)
    view[2, :2] = rng.uniform(-0.2, 0.2, 2) / fine
    into, out_of = np.eye(3), np.eye(3)
    into[:2, 2], out_of[:2, 2] = -side, len(rgb) / 2
    whole = out_of @ view @ into
    picture = Image.fromarray(rgb.clip(0, 255).astype(np.uint8)).transform(
        (fine, fine),
        Image.Transform.PERSPECTIVE,
        (whole / whole[2, 2]).ravel()[:8].tolist(),
        Image.Resampling.BICUBIC,
    )
    lens = (Image.Resampling.LANCZOS, Image.Resampling.BOX)[rng.integers(2)]
    return np.asarray(picture.resize((side, side), lens), np.float32)


def _wall(rng: Generator, photo: Array, side: int) -> Array:
    """A scrap of the photo, repeated. No two copies are quite alike."""
    height, width = (int(log_uniform(rng, 3, 36)) for _ in "yx")
    corners = rng.integers(len(photo) - 36, size=(4, 2))
    motif = max((photo[y : y + height, x : x + width] for y, x in corners), key=np.std)
    if rng.random() < 0.5:  # bars that cross, as in a window's frame
        motif = (np.minimum, np.maximum)[rng.integers(2)](motif[:1], motif[:, :1])
    motif = motif - (level := motif.mean((0, 1)))
    y, x = np.ogrid[: 2 * side, : 2 * side]
    gains = rng.normal(rng.uniform(0.8, 2), rng.uniform(0, 0.25), (side, side, 1))
    wall = motif[y % height, x % width] * gains[y // height, x // width] + level
    return slanted(rng, wall, side, log_uniform(rng, 1, float(rng.choice([1.5, 20]))))


def built(rng: Generator, crop: Callable[[int], Array], side: int) -> Array:
    """Walls that hide parts of a photo, and of each other, and take stains from another photo."""
    scene, stains = crop(side), crop(side)
    stains = stains - stains.mean((0, 1))
    y, x = np.ogrid[:side, :side]
    for reach in (rng.uniform(0.1, 1), *rng.uniform(-0.4, 0, rng.integers(2))):
        wall = _wall(rng, crop(max(side, 48)), side) + stains * log_uniform(rng, 0.05, 0.5)
        angle = rng.uniform(0, 2 * np.pi)
        depth = (y - side / 2) * np.sin(angle) + (x - side / 2) * np.cos(angle) + reach * side
        scene = scene + (wall - scene) * (depth / 1.3).clip(0, 1)[..., None]
    return scene
