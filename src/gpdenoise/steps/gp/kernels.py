"""The GP paper's perceptual kernels (section 3.3), the linear one, and their convex combinations.

An input is a stack of square patches, in units of the noise. Leading axes are batches throughout.
"""

from functools import cache
from math import isqrt
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array, Floats
from gpdenoise.steps.gp.features import Features

KERNELS = ("rbf", "ssim", "gms", "linear")
# SSIM's C₂ / 2 for 8-bit images at σ = 25. Held in units of the noise, it suits any image's scale.
STABILISER = 0.05
# Estimates differ by a fraction of the noise, which would drown them out of every kernel.
_DISAGREEMENT_GAIN = 4


def kernel_inputs(batch: Features, size: int) -> Floats:
    """The batch as (input, patch, pixel)."""
    inputs = batch.blocks[..., : size**2].transpose(1, 0, 2).copy()
    inputs[:, 2:] *= _DISAGREEMENT_GAIN
    return inputs


class Embedded(NamedTuple):
    """Feature maps with a row for each input, each over the root of its length."""

    plain: Array
    ssim: Array  # φ₂
    gms: Array  # φ₃, turned to a basis that is only as long as a patch


def embed(inputs: Array) -> Embedded:
    """Each patch of an input is normalised on its own."""
    *batch, patches, pixels = inputs.shape
    rows = inputs.reshape(-1, pixels)
    centred = rows - rows @ np.full((pixels, 1), 1 / pixels, rows.dtype)
    gradients = centred @ _derivative_root(isqrt(pixels)).astype(rows.dtype)
    share = (patches * pixels) ** -0.5
    for features in (centred, gradients):
        variance = np.einsum("ij,ij->i", features, features) / pixels
        features *= (share / np.sqrt(variance + STABILISER))[:, None]
    return Embedded(*(x.reshape(*batch, -1) for x in (rows * share, centred, gradients)))


@cache
def _derivative_root(size: int) -> Array:
    """R such that x R has the inner products and the mean square of x's centred derivatives."""
    impulses = np.eye(size**2).reshape(-1, size, size)
    dy, dx = np.diff(impulses, axis=1), np.diff(impulses, axis=2)
    responses = dy, dx, np.diff(dy, axis=1), np.diff(dx, axis=2), np.diff(dy, axis=2)
    A = np.hstack([response.reshape(size**2, -1) for response in responses])
    A -= A.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(A @ A.T * (size**2 / A.shape[1]))
    return vectors * np.sqrt(values.clip(0))


class Comparison(NamedTuple):
    """All that the kernels need to know of two sets of inputs, whatever their settings."""

    distance: Array  # the mean squared difference
    ssim: Array
    gms: Array
    linear: Array

    def kernels(self, width: Array | float) -> tuple[Array, ...]:
        """A matrix for each of KERNELS."""
        return np.exp(self.distance * (-1 / width**2)), self.ssim, self.gms, self.linear


def compare(a: Embedded, b: Embedded) -> Comparison:
    linear, ssim, gms = (x @ z.mT for x, z in zip(a, b, strict=True))
    a_energy, b_energy = (np.einsum("...i,...i->...", x.plain, x.plain) for x in (a, b))
    distance = a_energy[..., :, None] + b_energy[..., None, :] - 2 * linear
    return Comparison(np.maximum(distance, 0, out=distance), ssim, gms, linear)


def combine(kernels: tuple[Array, ...], weights: Array) -> Array:
    """Equation 12. The first axis of `weights` is the kernel."""
    K = weights[0] * kernels[0]
    for weight, matrix in zip(weights[1:], kernels[1:], strict=True):
        K += weight * matrix
    return K


class Kernel(NamedTuple):
    """A convex combination of KERNELS."""

    weights: Array
    width: Array | float  # the RBF kernel's h, as a root mean square over the pixels

    def __call__(self, a: Embedded, b: Embedded) -> Array:
        return combine(compare(a, b).kernels(self.width), self.weights)
