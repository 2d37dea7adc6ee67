"""Average each patch with its best match in each neighbouring plane, as far as they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats, Indices, Planes
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.matching import Search, match
from gpdenoise.patches.rows import Blend, bell, empty_rows, gather, grid
from gpdenoise.patches.simd import X64, load, store, total
from gpdenoise.steps import Observed, Step, estimates

SIZE = 8
_STRIDE = 4
# Motion is found for large blocks: a small patch would choose whichever repeats its own error.
_MOTION = Search(count=1, window=16, stride=8, size=24, toll=3.0)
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

    noisy: Observed
    estimate: Planes


class Fused(NamedTuple):
    noisy: Observed  # the average of the matched noisy patches
    own: Planes  # the plane's own estimate
    mean: Planes  # the average of the matched estimates
    noise_var: Planes  # what is left in `noisy`: 1 where nothing matched


@part("quieter")
@dataclass(frozen=True)
class Quieter:
    """Other steps, run on a fused plane at the noise level that is left. It follows `Fused[1:]`."""

    steps: tuple[Step, ...]

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        *_, mean, noise_var = earlier
        sigma = np.sqrt(np.median(noise_var[:, ::4, ::4], axis=(1, 2), keepdims=True))
        # Where fewer patches matched, the greater noise is turned down to that level.
        damping = np.minimum(sigma / np.sqrt(noise_var), 1)
        even = Observed((mean + (noisy.planes - mean) * damping) / sigma, noisy.grain)
        return estimates(self.steps, even)[-1] * sigma


def fuse(own: Neighbour, others: Sequence[Neighbour]) -> Fused:
    shape = own.estimate.shape
    positions = grid(shape[1:], SIZE, _STRIDE)
    moved = (
        (other, _moved(positions, own.estimate[0], _levelled(other, own)))
        for other in others
        if not _shares_noise(own, other)
    )
    related = [(other, found) for other, found in moved if _resembles(own, positions, other, found)]
    # Chroma trusts a match no more than luma does.
    weights = np.ones((len(related), len(positions)), np.float32)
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
    return Fused(Observed(fused[0], own.noisy.grain), own.estimate, *fused[1:])


def _patches(plane: Neighbour, channel: int, positions: Indices) -> Floats:
    """The noisy patches, then the estimate's."""
    rows = empty_rows((2, len(positions)), SIZE)
    for out, planes in zip(rows, (plane.noisy.planes, plane.estimate), strict=True):
        gather(planes[channel], positions, SIZE, out)
    return rows


def _moved(positions: Indices, own: Floats, theirs: Floats) -> Indices:
    """Each patch follows the block that is most nearly centred on it."""
    blocks, width = grid(own.shape, _MOTION.size, _MOTION.stride), own.shape[1]
    reach = _MOTION.window // 2
    motion = np.divmod(match(own, _MOTION, theirs)[:, 0] - blocks + reach * (width + 1), width)
    counts = [(side - _MOTION.size) // _MOTION.stride + 1 for side in own.shape]
    corner = np.divmod(positions, width)
    nearest = [(c - (_MOTION.size - SIZE - _MOTION.stride) // 2) // _MOTION.stride for c in corner]
    block = np.ravel_multi_index(nearest, counts, mode="clip")
    y, x = (
        np.clip(start + shift[block] - reach, 0, side - SIZE)
        for start, shift, side in zip(corner, motion, own.shape, strict=True)
    )
    return (y * width + x).astype(np.int32)


def _levelled(other: Neighbour, own: Neighbour) -> Floats:
    """Their luma, at our brightness."""
    return other.estimate[0] + np.median(own.estimate[0, ::4, ::4] - other.estimate[0, ::4, ::4])


def _resembles(own: Neighbour, positions: Indices, other: Neighbour, found: Indices) -> bool:
    """Unrelated planes have patches that match by chance, but do not agree as a whole."""
    a, b = own.estimate[0].take(positions), other.estimate[0].take(found)
    return bool(np.var(a - b) < (1 - _RELATED) * (a.var() + b.var()) + 0.004)


def _shares_noise(own: Neighbour, other: Neighbour) -> bool:
    a, b = ((plane.noisy.planes[0, ::4] - plane.estimate[0, ::4]).ravel() for plane in (own, other))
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
