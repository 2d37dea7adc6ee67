"""EPLL: Zoran and Weiss, doi:10.1109/ICCV.2011.6126278.

Half-quadratic splitting alternates between restoring each patch under its likeliest Gaussian and
averaging the patches with the noisy image. For speed, each round takes a sparse lattice of
patches, and the covariances' spectra have flat tails.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.products import multiply
from gpdenoise.patches.rows import Blend, aligned, batches, bell, gather
from gpdenoise.patches.simd import (
    X16,
    X64,
    at,
    high_bits,
    load,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from gpdenoise.steps import Observed

SIZE = 8
SCALES = 16  # one in each lane of a vector
_SCORED_AT_ONCE = 192  # patches, whose projections on every axis stay in cache
_WINDOW = bell(SIZE, 2.0)


@part("patch_prior")
@dataclass(frozen=True)
class PatchPrior:
    """A zero-mean Gaussian mixture over patches less their mean, in units of the noise.

    Each shape of covariance comes at every scale, so one prior serves all levels of noise.
    """

    axes: Array  # (shape, axis, pixel): the leading eigenvectors, a multiple of 16 of them
    variances: Floats  # (shape, axis + 1): along each axis, then along every other direction
    scales: Floats  # (SCALES,): factors on the variances
    log_weights: Floats  # (shape, scale), none above zero

    def __post_init__(self) -> None:
        shapes, rank, pixels = self.axes.shape
        found = (pixels, self.variances.shape, self.scales.shape, self.log_weights.shape)
        if rank % 16 or found != (SIZE**2, (shapes, rank + 1), (SCALES,), (shapes, SCALES)):
            raise ValueError(f"the prior's arrays do not fit axes of shape {self.axes.shape}")

    @cached_property
    def orthonormal_axes(self) -> Floats:
        """The axes, rid of the rounding of half precision."""
        return np.ascontiguousarray(np.linalg.qr(self.axes.astype(np.float64).mT).Q.mT, np.float32)


class PatchFilter:
    """The prior's components, for patches whose noise has variance `noise_var`."""

    def __init__(self, prior: PatchPrior, noise_var: float) -> None:
        self._axes = prior.orthonormal_axes
        self._columns = np.ascontiguousarray(self._axes.mT)
        shapes, rank, _ = self._axes.shape
        snr = prior.variances[:, :, None].astype(np.float64) * prior.scales / noise_var
        # The share that the filter removes is also the precision, times `noise_var`. The tail's
        # share applies to the whole patch, so each axis holds only its difference from that.
        removed = 1 / (1 + snr)
        tail = removed[:, rank:]
        removed = np.concatenate([removed[:, :rank] - tail, tail], axis=1)
        self._removed = removed.mT.reshape(-1, rank + 1).astype(np.float32)
        repeats = np.append(np.ones(rank), SIZE**2 - 1 - rank)
        self._costs = aligned((shapes, rank + 2, SCALES))
        self._costs[:, :-1] = removed / noise_var
        self._costs[:, -1] = repeats @ np.log1p(snr) - 2 * prior.log_weights
        self.kept_noise = (1 + repeats @ (snr / (1 + snr)) ** 2).ravel().astype(np.float32)

    def classify(self, rows: Floats) -> Indices:
        """Each centred patch's likeliest component, as shape × SCALES + scale."""
        axes, labels = self._axes.reshape(-1, SIZE**2), np.empty(len(rows), np.int32)
        numbers = np.arange(len(self._removed), dtype=np.uint32)
        dropped, scratch = (len(numbers) - 1).bit_length(), aligned((_SCORED_AT_ONCE, len(axes)))
        for first in range(0, len(rows), _SCORED_AT_ONCE):
            run = rows[first : first + _SCORED_AT_ONCE]
            projections = np.matmul(run, axes.T, out=scratch[: len(run)])
            _cheapest(run, projections, self._costs, numbers, dropped, labels[first:])
        return labels

    def noise(self, rows: Floats, labels: Indices) -> Floats:
        """What each component's Wiener filter takes from its centred patch."""
        shapes, removed = labels // SCALES, self._removed[labels]
        spectra = multiply(rows[None], self._columns[:, None], shapes)
        spectra *= removed[:, :-1]
        return multiply(spectra[None], self._axes[:, None], shapes) + rows * removed[:, -1:]


@part("epll")
@dataclass(frozen=True)
class Epll:
    """Each plane is restored on its own."""

    prior: PatchPrior
    betas: Floats  # for each round, the precision with which patches are tied to the image
    period: int = 12  # a round restores one patch in this many

    def __post_init__(self) -> None:
        if self.period < 1 or 24 % self.period:
            raise ValueError(f"period is {self.period}; give a divisor of 24, so that tiles agree")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes] = ()) -> Planes:
        level = noisy.planes.mean(axis=(1, 2), keepdims=True)
        y = x = noisy.planes - level
        for turn, beta in enumerate(self.betas.tolist()):
            patch_filter = PatchFilter(self.prior, 1 / beta)
            positions = _lattice(y.shape[1:], self.period, turn)
            z = np.stack([_restore_patches(plane, positions, patch_filter) for plane in x])
            x = (y + beta * z) / (
                1 + beta
            )  # the image update, with λ the number of pixels in a patch
        return x + level


def _lattice(shape: tuple[int, ...], period: int, turn: int) -> Indices:
    """Corners of patches on a sheared lattice, which moves with `turn`, and along the borders."""
    y, x = np.ogrid[: shape[0] - SIZE + 1, : shape[1] - SIZE + 1]
    shear, phase = (-1) ** turn * math.ceil(math.sqrt(period)), turn + turn // 2 * 3
    chosen = (x + shear * y + phase) % period == 0
    chosen[[0, -1], ::2] = chosen[::2, [0, -1]] = True
    return (y * shape[1] + x)[chosen].astype(np.int32)


def _restore_patches(plane: Floats, positions: Indices, patch_filter: PatchFilter) -> Floats:
    """The average of the filtered patches, trusting most those that keep the least noise."""
    blend, rows = Blend(plane.shape, _WINDOW), None
    for batch in batches(positions):
        rows = gather(plane, batch, SIZE, rows)
        centred = rows - rows.mean(axis=1, keepdims=True)
        labels = patch_filter.classify(centred)
        rows -= patch_filter.noise(centred, labels)
        blend.add(rows, batch, patch_filter.kept_noise[labels] ** -0.25)
    return blend.mean()


@kernel
def _cheapest(
    rows: Floats, projections: Floats, costs: Floats, numbers: Array, dropped: int, labels: Indices
) -> None:
    """Minimise −2 log p: `costs` times the squared projections, the patch's energy, and one."""
    shapes, rank = len(costs), costs.shape[1] - 2
    for i in range(len(rows)):
        energy = total(load(rows, i * 64, X64) * load(rows, i * 64, X64))
        for index in range(i * shapes * rank, (i + 1) * shapes * rank, 16):
            store(projections, index, load(projections, index, X16) * load(projections, index, X16))
        best = splat(0xFFFFFFFF, X16)
        for shape in range(shapes):
            first, squares = shape * (rank + 2) * SCALES, (i * shapes + shape) * rank
            a = load(costs, first + rank * SCALES, X16) * energy
            b = load(costs, first + (rank + 1) * SCALES, X16)
            c = d = splat(0.0, X16)
            for axis in range(0, rank, 4):
                index = first + axis * SCALES
                a += load(costs, index, X16) * at(projections, squares + axis)
                b += load(costs, index + 16, X16) * at(projections, squares + axis + 1)
                c += load(costs, index + 32, X16) * at(projections, squares + axis + 2)
                d += load(costs, index + 48, X16) * at(projections, squares + axis + 3)
            key = high_bits(a + b + (c + d), dropped) | load(numbers, shape * SCALES, X16)
            best = minimum(best, key)
        labels[i] = smallest(best) & ((1 << dropped) - 1)
