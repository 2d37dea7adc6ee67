"""Tell correlated noise from texture, and read a camera's noise, with a very small network.

Cameras smooth their noise where the picture is flat, so the flattest blocks understate it, and a
busy picture has no flat blocks. The network sees a few statistics of every block, in no order.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from gpdenoise.arrays import Array, Floats
from gpdenoise.noise.blocks import Blocks, dct, frequencies
from gpdenoise.noise.spectrum import SIZE

WEIGHTS = Path(__file__).with_name("meter.npz")
SOURCES = ("picture", "steady noise", "camera")  # of the grain in the flattest blocks

_RING = np.digitize(frequencies(SIZE), [0.05, 0.09, 0.18, 0.26, 0.35, 0.48]) - 1
_ROW, _COLUMN = np.indices((SIZE, SIZE)).reshape(2, -1)
_HEADING = np.digitize(np.arctan2(_ROW, _COLUMN), [0.46, 1.11])


def _means_over(members: Array) -> Floats:
    return (members / members.sum(-1, keepdims=True)).astype(np.float32)


_RINGS = _means_over(np.arange(6)[:, None] == _RING)
_SCALES = np.array([_RING == 1, (_RING == 2) | (_RING == 3)])
_SECTORS = _means_over(_SCALES & (np.arange(3)[:, None, None] == _HEADING))


class Reading(NamedTuple):
    """The probability of each of SOURCES, and what a camera's noise would be."""

    picture: float
    steady: float
    camera: float
    amplitudes: Array  # (plane, octave): the log amplitude of the noise


def read(planes: Blocks) -> Reading:
    statistics, scale = block_statistics(planes)
    log_odds, amplitudes = np.split(
        network(_weights(), statistics, np).astype(float), [len(SOURCES)]
    )
    amplitudes = amplitudes.reshape(3, -1) + np.log(scale)
    return Reading._make([*softmax(log_odds), amplitudes[: len(planes.level)]])


def block_statistics(planes: Blocks) -> tuple[Floats, float]:
    """As (block, statistic), free of units, and the amplitude that they are relative to."""
    reference = np.quantile((_RINGS @ planes.coefficients[0] ** 2)[2], 0.15) + 1e-12
    spectra = np.zeros((3, *planes.coefficients.shape[1:]), np.float32)
    spectra[: len(planes.level)] = planes.coefficients / np.sqrt(reference)
    power, by_scale = spectra**2 + np.float32(1e-4), _means_over(_SCALES)
    rings, scales = _RINGS @ power, by_scale @ power
    across, diagonal, down = np.log(_SECTORS @ power[0])
    whitened = spectra[0] * (_RING > 0)[:, None] / np.sqrt(rings[0][_RING])
    squares = (dct(SIZE).T @ whitened.T.reshape(-1, SIZE, SIZE) @ dct(SIZE)) ** 2 + np.float32(1e-4)
    level, scale = planes.level[0], float(np.sqrt(reference) * planes.unit)
    rows = [
        np.log(rings).reshape(-1, len(level)) / 3,
        np.abs(across - down),
        diagonal - (across + down) / 2,
        # Texture is sparse in frequency or in space, and its colour follows its brightness.
        2 * np.log(scales[0] / (by_scale @ np.sqrt(power[0])) ** 2) - 1,
        2 * np.log((squares**2).mean((1, 2)) / squares.mean((1, 2)) ** 2 / 3),
        3 * ((by_scale @ (spectra[0] * spectra[1:])) ** 2 / scales[0] / scales[1:]).sum(0),
        (level - level.min()) / (np.ptp(level) + scale),
        np.full_like(level, np.log1p(level.std() / scale) / 2),
        np.full_like(level, len(planes.level) == 3),
    ]
    return np.vstack(rows).T.clip(-6, 6).astype(np.float32), scale


def network(weights: Mapping[str, Any], statistics: Any, xp: ModuleType) -> Any:
    """Log odds, then log amplitudes. `xp` is NumPy, or PyTorch in training."""

    def layer(name: str, x: Any) -> Any:
        return x @ weights[name][1:] + weights[name][0]

    def pooled(name: str, x: Any) -> Any:
        """A mean over the blocks, in which each feature chooses its own weights."""
        attention = xp.exp(6 * xp.tanh(layer(name, x) / 6))
        return (attention * x).sum(-2) / attention.sum(-2)

    first = layer("first", statistics).clip(0)
    overall = pooled("first pool", first)
    second = (layer("second", first) + layer("context", overall)[..., None, :]).clip(0)
    return layer("output", layer("hidden", pooled("second pool", second)).clip(0))


@cache
def _weights() -> dict[str, Floats]:
    with np.load(WEIGHTS) as file:
        return dict(file)
