"""A network that is told nothing of the noise. It estimates the image, its error, and the noise."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array, Floats, mirrored_to
from gpdenoise.cells import CELL, enlarged
from gpdenoise.networks.runner import runner
from gpdenoise.noise.two_tone import overstatement

WEIGHTS = Path(__file__).with_name("blind.npz")
GRAPHS = {1: "grey", 3: "colour"}  # by number of planes
MULTIPLE = 16  # of the sides that it takes
_FAINTEST = 1e-7  # noise that float32 can tell from nothing, as a share of the range
_GREY = 1e-7  # chroma this faint, against luma, is rounding error


class Reading(NamedTuple):
    """Variances are logarithms, as (plane, y, x) in cells."""

    removed: Array  # the noise, as far as it can be told from the image
    error: Floats  # the variance of what is still wrong, once that is removed
    noise: Floats
    octaves: Floats  # the noise's power round each of `grain.OCTAVES`, along a first axis

    def smooth_noise(self) -> Floats:
        return gaussian_filter(self.noise, 1.0, axes=(1, 2), truncate=3)


def read(planes: Array) -> Reading:
    """From finite luma and chroma, as (plane, y, x), in any units."""
    centred = planes - np.median(planes[:, ::8, ::8], axis=(1, 2), keepdims=True)
    extent = np.maximum(centred.max((1, 2)), -centred.min((1, 2)))
    if len(planes) > 1 and extent[1:].max() <= _GREY * extent[0]:
        return _without_chroma(read(planes[:1]))
    unit, (_, height, width) = extent.max() or 1.0, planes.shape
    seen = mirrored_to(centred / unit, (height + -height % MULTIPLE, width + -width % MULTIPLE))
    (removed,), (logs,) = runner(_graph(len(planes)))({"noisy": seen[None]})
    logs = logs[:, : -(-height // CELL), : -(-width // CELL)].clip(min=2 * np.log(_FAINTEST))
    logs = logs.reshape(-1, len(planes), *logs.shape[1:])
    removed = removed[:, :height, :width] * np.float64(unit)
    if (excess := overstatement(centred[0] / unit, logs[1, 0])).any():
        logs[:, 0] -= excess
        logs[0, 0] += (logs[1, 0] - logs[0, 0]) * excess.clip(max=1)
        removed[0] *= enlarged(np.exp(-excess), (height, width))
    logs = (logs + 2 * np.log(unit)).astype(np.float32)
    return Reading(removed, logs[0], logs[1], logs[2:])


def _without_chroma(grey: Reading) -> Reading:
    """Chroma keeps a trace of noise, so that it is safe to divide by."""
    share = np.array([1, 0, 0])[:, None, None]
    trace = ((1 - share) * np.log(1e-6)).astype(np.float32)
    return Reading(grey.removed * share, *(logs + trace for logs in grey[1:]))


@cache
def _graph(planes: int) -> bytes:
    with np.load(WEIGHTS) as file:
        return bytes(file[GRAPHS[planes]])
