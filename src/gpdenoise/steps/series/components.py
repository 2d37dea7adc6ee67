"""The GP across frames, for a scene that stays in place.

With one frame to a row, the transductive formula filters a window by the principal components of
its frames' covariance. Those under the Marchenko–Pastur edge are noise. Each of the others is an
image with the noise of one frame, times a trace through the frames, and both are denoised.
"""

import numpy as np
from scipy import linalg

from gpdenoise import grain as grains
from gpdenoise.arrays import Array, Floats
from gpdenoise.steps import Observed
from gpdenoise.steps.series.bursts import with_bursts
from gpdenoise.steps.series.frames import (
    Denoiser,
    Moments,
    binned,
    component,
    cosines,
    mixed,
    recombined,
)
from gpdenoise.steps.series.pooling import with_depth
from gpdenoise.steps.series.traces import shrunk

_BANDS = (1, 2, 4, 8)  # the lowest 1/n of the frequencies along each axis
_EDGE_MARGIN = 1.04
_TURNS = 20
_RIDGE = 0.4  # for each frame: holds a faint image's trace near its first reading
_MOST_TURNED = 2**13  # samples of each image
_SMALL = 0.04  # of a window
_TRACE_ERROR = 0.6  # the share of a trace's noise that shrinking leaves


def basis_of(window: Observed) -> Array:
    """Orthonormal traces, as columns, that hold every change that stands above the noise."""
    changes = window.planes - window.planes.mean(0)
    spectra = _whitened(changes, window.grain)
    count, basis = len(spectra), np.zeros((len(spectra), 0))
    # A faint, smooth component is plain among the low frequencies alone, whose edge is lower.
    for band in _BANDS:
        height, width = (n // band for n in spectra.shape[-2:])
        rows = spectra[..., :height, :width].reshape(count, -1).astype(np.float64)
        rest = np.eye(count) - 1 / count - basis @ basis.T
        values, vectors = np.linalg.eigh(rest @ (rows @ rows.T) @ rest)
        edge = _EDGE_MARGIN * (rows.shape[1] ** 0.5 + (count - basis.shape[1]) ** 0.5 + 1) ** 2
        basis = np.column_stack([basis, vectors[:, values > max(edge, 1e-12 * values[-1])]])
    return basis


def _refined(basis: Array, changes: Floats) -> Array:
    """Orthonormal traces with less noise, which each follow as few things as can be."""
    images = mixed(basis.T, changes)
    rotation = _localising(images)
    rows = rotation.T @ images.reshape(len(images), -1)
    lengths = np.sqrt(np.maximum(np.square(rows).sum(1) - rows.shape[1], len(basis)))
    noisy = basis @ rotation
    traces = shrunk(noisy * lengths) / lengths + 0.01 * noisy  # none may vanish
    traces -= traces.mean(0)
    return linalg.polar(traces / np.linalg.norm(traces, axis=0))[0]


def changes(window: Observed, mean: Moments, basis: Array, denoise: Denoiser) -> Moments:
    """How each frame differs from the mean, whose estimate is given."""
    centred = window.planes - window.planes.mean(0)
    basis = with_bursts(centred, basis)
    if not basis.size:
        return np.zeros((), np.float32)
    basis = _refined(basis, centred)
    (count, rank), noisy = basis.shape, mixed(basis.T, centred)
    planes = noisy.reshape(-1, *noisy.shape[-3:])
    images = np.stack([denoise(component(window, image)) for image in planes], axis=1)
    images = images.reshape(-1, *noisy.shape)
    if noisy.ndim == 5:
        images = with_depth(noisy, images, mean[0] * np.float32(count**0.5))

    # The clean images are matched filters, which read the traces better than the noisy ones did.
    filters = _whitened(images[0], window.grain).reshape(rank, -1)
    left = window.planes - mean[0] - mixed(basis, images[0])
    read = _whitened(left, window.grain).reshape(count, -1) @ filters.T
    covariance = np.linalg.inv(
        filters.astype(np.float64) @ filters.T + _RIDGE * count * np.eye(rank)
    )
    std = np.sqrt(np.diag(covariance))
    # That also restores the height that a small thing lost, such as a cell, which people measure.
    # An image that fills the window is best left as it was shrunk.
    change, kept = read @ covariance, 1 - _smallness(images[0])
    traces = shrunk((basis + change - basis @ (basis.T @ change) * kept) / std) * std
    result = recombined(traces, images)
    result[1:] += _TRACE_ERROR * np.sum(images[0] * mixed(covariance, images[0]), axis=0)
    return result


def _smallness(images: Floats) -> Array:
    """From 1 for an image whose energy lies in a small part of it, to 0 for one that is full."""
    energy = np.square(images.reshape(len(images), -1), dtype=np.float64)
    filled = energy.mean(1) ** 2 / np.square(energy).mean(1).clip(1e-100)
    return 1 / (1 + (filled / _SMALL) ** 2)


def _whitened(planes: Floats, grain: Floats) -> Floats:
    """The cosine transform of each plane, with noise of unit variance in every coefficient."""
    height, width = planes.shape[-2:]
    spectra = cosines(height) @ planes @ cosines(width).T
    if grain.any():
        frequency = np.hypot(np.arange(height)[:, None] / height, np.arange(width) / width) / 2
        spectra /= np.array([grains.amplitude_at(row, frequency) for row in grain], np.float32)
    return spectra


def _localising(images: Floats) -> Array:
    """The quartimax rotation, which leaves few things in each image: at best, one cell."""
    rows = binned(images, 2).reshape(len(images), -1)
    rows = rows[:, :: -(-rows.shape[1] // _MOST_TURNED) | 1].astype(np.float64)
    rotation = np.eye(len(rows))
    for _ in range(_TURNS):
        turned = rotation.T @ rows
        left, _, right = np.linalg.svd(rows @ (turned * turned * turned).T)
        rotation = left @ right
    return rotation
