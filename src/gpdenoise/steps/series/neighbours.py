"""Average each patch with its best match in each neighbouring plane, as far as they agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats, Indices, Planes
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.rows import Blend, bell, empty_rows, gather, grid
from gpdenoise.patches.simd import X64, load, store, total
from gpdenoise.steps.series.motion import moved

SIZE = 8
_STRIDE = 4
_WINDOW = bell(SIZE, 2.5)
# Above this correlation, two planes share their noise, as duplicated or interpolated ones do.
_SHARED_NOISE = 0.3
_RELATED = 0.5  # the least correlation between two planes' estimates
# A match's weight is exp(-excess), with the excess made of these multiples of the mean squared
# difference between the estimates, and between the noisy patches, less this allowance. The last is
# a multiple of the estimates' mean fourth power of difference, which keeps a small flash apart.
_EXCESS = np.array([1.5, 0.3, 0.2, 0.1], np.float32)


class Neighbour(NamedTuple):
    """A plane's tile, and its estimate from that plane alone."""

    noisy: Planes
    estimate: Planes


class Fused(NamedTuple):
    noisy: Planes  # the average of the matched noisy patches
    estimate: Planes  # the average of the matched estimates
    noise_var: Planes  # what is left in `noisy`: 1 where nothing matched


def fuse(own: Neighbour, others: Sequence[Neighbour], trusts: Sequence[float]) -> Fused:
    """`trusts` gives the greatest weight that each of the others may have."""
    shape = own.estimate.shape
    positions = grid(shape[1:], SIZE, _STRIDE)
    related, limits = [], []
    for other, trust in zip(others, trusts, strict=True):
        if not _shares_noise(own, other):
            found = moved(positions, SIZE, own.estimate[0], other.estimate[0])
            if _resembles(own, positions, other, found):
                related.append((other, found))
                limits.append(trust)
    # Chroma trusts a match no more than luma does.
    weights = np.outer(limits, np.ones(len(positions))).astype(np.float32)
    fused = np.empty((3, *shape), np.float32)
    for channel in range(shape[0]):
        rows = _patches(own, channel, positions)
        sums = rows.copy()
        for (other, found), weight in zip(related, weights, strict=True):
            theirs = _patches(other, channel, found)
            # Planes may differ in brightness, as when a lamp flickers or a dye fades.
            shift = np.median((rows[1, ::16] - theirs[1, ::16]).mean(1))
            _accumulate(rows, theirs, np.float32(shift), _EXCESS, weight, sums)
        count = 1 + weights.sum(0)
        sums /= count[:, None]
        noise_var = (1 + np.square(weights).sum(0)) / count**2
        spread = np.repeat(noise_var[:, None], SIZE**2, axis=1)
        for out, patches in zip(fused[:, channel], (*sums, spread), strict=True):
            blend = Blend(shape[1:], _WINDOW)
            blend.add(patches, positions, np.ones_like(count))
            out[:] = blend.mean()
    return Fused(*fused)


def _patches(plane: Neighbour, channel: int, positions: Indices) -> Floats:
    """The noisy patches, then the estimate's."""
    rows = empty_rows((2, len(positions)), SIZE)
    for out, planes in zip(rows, (plane.noisy, plane.estimate), strict=True):
        gather(planes[channel], positions, SIZE, out)
    return rows


def _resembles(own: Neighbour, positions: Indices, other: Neighbour, found: Indices) -> bool:
    """Unrelated planes have patches that match by chance, but do not agree as a whole."""
    a, b = own.estimate[0].take(positions), other.estimate[0].take(found)
    return bool(np.var(a - b) < (1 - _RELATED) * (a.var() + b.var()) + 0.004)


def _shares_noise(own: Neighbour, other: Neighbour) -> bool:
    a, b = ((plane.noisy[0, ::4] - plane.estimate[0, ::4]).ravel() for plane in (own, other))
    return bool(a @ b >= _SHARED_NOISE * np.sqrt((a @ a) * (b @ b)))


@kernel
def _accumulate(
    own: Floats, theirs: Floats, shift: float, excess: Floats, weights: Floats, sums: Floats
) -> None:
    """Add their patches, each at no more than its present weight, and keep the weight used."""
    count = len(weights)
    for i in range(count):
        first, second = i * 64, (count + i) * 64
        noisy, estimate = load(theirs, first, X64) + shift, load(theirs, second, X64) + shift
        apart, noisy_apart = estimate - load(own, second, X64), noisy - load(own, first, X64)
        surplus = excess[0] * total(apart * apart) / 64 - excess[2]
        surplus += excess[1] * (total(noisy_apart * noisy_apart) / 64 - 2)
        surplus += excess[3] * total((apart * apart) * (apart * apart)) / 64
        weights[i] = min(weights[i], np.exp(-surplus))
        store(sums, first, load(sums, first, X64) + noisy * weights[i])
        store(sums, second, load(sums, second, X64) + estimate * weights[i])
