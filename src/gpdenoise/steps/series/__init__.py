"""Let the frames of a series help each other, in whichever way suits each part of the scene.

The stage has no fitted weights: any model denoises the images that it makes out of the frames.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.cancelling import stop_if_cancelled
from gpdenoise.steps import Observed
from gpdenoise.steps.series import choosing, components, matched, runs
from gpdenoise.steps.series.choosing import Change
from gpdenoise.steps.series.events import with_events
from gpdenoise.steps.series.frames import LATTICE, Denoiser, Moments, component
from gpdenoise.steps.series.pooling import with_depth
from gpdenoise.steps.series.spans import spans

WINDOW, _OVERLAP = 64, 16  # pixels

Alone = Callable[..., Moments]  # takes an image's indices, and denoises it by itself


def estimate(series: Observed, denoise: Denoiser, alone: Alone, *, is_depth: bool) -> Moments:
    """Of (frame, plane, y, x) or (frame, z, plane, y, x), whose sides are multiples of `LATTICE`.

    `is_depth` says that the frames are the planes of a volume.
    """
    if choosing.shares_noise(series):
        return _changing(series, denoise, alone, Change.BLENDED)
    is_moving, shape = choosing.is_moving(series), series.planes.shape
    # The share of each pixel that is left to the estimate for a changing scene.
    unsteady, steady, costs = np.zeros(shape[-2:], np.float32), [], []
    for rows, columns in product(*(spans(n, WINDOW, _OVERLAP, LATTICE) for n in shape[-2:])):
        stop_if_cancelled()
        place, taper = (..., rows.where, columns.where), np.outer(rows.weights, columns.weights)
        window = series._replace(planes=series.planes[place])
        basis = components.basis_of(window)
        costs.append(choosing.costs(window, basis, is_depth=is_depth))
        if costs[-1].is_steady(is_moving=is_moving):
            steady.append((window, basis, place, taper))
        else:
            unsteady[place] += taper

    parts = []
    if unsteady.any():
        change = choosing.change_of(costs, is_moving=is_moving)
        parts.append(unsteady * _changing(series, denoise, alone, change))
    if steady:
        mean = _mean(series, denoise)
        parts.append(np.repeat((mean * (1 - unsteady).clip(0))[:, None], shape[0], axis=1))
        for window, basis, place, taper in steady:
            parts[-1][place] += taper * components.changes(window, mean[place], basis, denoise)
        return with_events(series, sum(parts[1:], parts[0]), denoise)
    return parts[0]


def _mean(series: Observed, denoise: Denoiser) -> Moments:
    root = len(series.planes) ** 0.5
    noisy = component(series, series.planes.mean(0) * np.float32(root), root)
    if noisy.planes.ndim == 3:
        made = denoise(noisy)
    else:
        alone = partial(_plane_of, noisy, denoise)
        made = estimate(noisy, denoise, alone, is_depth=True)
    return np.stack([part / root**power for power, part in enumerate(made, 1)])


def _plane_of(volume: Observed, denoise: Denoiser, index: int) -> Moments:
    return denoise(volume._replace(planes=volume.planes[index]))


def _changing(series: Observed, denoise: Denoiser, alone: Alone, change: Change) -> Moments:
    if series.planes.ndim == 4:
        if change is not Change.SMOOTH:
            offsets = {Change.MOVING: matched.NEAR, Change.BLENDED: matched.APART}.get(change, ())
            return matched.estimate(series, denoise, alone, offsets)
        made = runs.estimate(series, denoise)
        return with_events(series, _pooled(series.planes, made), denoise)
    films = (
        _changing(series._replace(planes=film), denoise, partial(_at_depth, alone, z), change)
        for z, film in enumerate(series.planes.swapaxes(0, 1))
    )
    volumes = np.stack(list(films), axis=2).swapaxes(0, 1)
    return np.stack(list(map(_pooled, series.planes, volumes, strict=True)), axis=1)


def _at_depth(alone: Alone, z: int, index: int) -> Moments:
    return alone(index, z)


def _pooled(noisy: Floats, volume: Moments) -> Moments:
    return with_depth(noisy[None], volume[:, None])[:, 0]
