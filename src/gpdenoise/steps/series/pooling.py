"""Average each noisy voxel with those in nearby planes whose estimates agree with its own.

This is the prefiltered non-local means of Manjón and others, doi:10.1016/j.media.2011.04.003. It
knows nothing of patches, so its errors differ from those of the estimate that guides it.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.simd import X32, at, exceeds, load, splat, store
from gpdenoise.steps.series.frames import Moments

_FAR = 1e15  # surrounds the guides, so that nothing outside agrees
_RADIUS = 3
_TOLERANCE = 20.0  # the squared distance at which a weight is zero, over the estimates' own error
_DOUBT = 0.25
_ERRORS = (0.02, 0.6)  # the least and greatest that is believed


def with_depth(noisy: Floats, made: Moments, also: Floats | None = None) -> Moments:
    """Improve estimates of (image, z, plane, y, x) from other depths. `also` is one more guide."""
    estimates = made[0] if also is None else np.concatenate([made[0], also[None]])
    # The more of the noise's energy an estimate leaves in, the greater is its error.
    error = np.clip(1 - np.mean(np.square(noisy - made[0]).clip(max=9)), *_ERRORS)
    sharp = _as_volumes(estimates)
    guides = np.concatenate([0.7 * sharp, gaussian_filter(sharp, 0.8, axes=(1, 2, 3))])
    guides /= np.sqrt(_TOLERANCE * error * len(sharp))
    sums, weights = pooled(_as_volumes(noisy), guides, _RADIUS)
    # The pool's share falls from a half, as its own noise outgrows the estimate's error.
    gain = 1 / (2 * weights + _DOUBT / error)
    change = gain * (sums - weights * _as_volumes(made[0]))
    result = made.copy()
    result[0] += change.reshape(len(noisy), -1, *weights.shape).swapaxes(1, 2)
    result[1:] *= (1 - gain * weights / 3)[:, None]
    return result


def _as_volumes(images: Floats) -> Floats:
    return images.swapaxes(1, 2).reshape(-1, images.shape[1], *images.shape[-2:])


def pooled(noisy: Floats, guides: Floats, radius: int) -> tuple[Floats, Floats]:
    """Weighted sums over the voxels of other planes, and the sums of their weights.

    Both arrays are (image, z, y, x). A weight is (1 − d²)⁴, where the guides differ by d < 1.
    """
    shape = noisy.shape[1:]
    reach = np.minimum(radius, np.subtract(shape, 1))
    # Rows and planes share the gaps between them.
    padding = [(0, 0), *((0, r) for r in reach)]
    padded = np.add(shape, reach)
    pitches = np.array([padded[1] * padded[2], padded[2], 1])
    steps = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    is_near = np.square(steps).sum(1) <= radius * (radius + 1)
    offsets = (steps[is_near & (steps[:, 0] != 0)] @ pitches).astype(np.int32)
    rim, size = offsets.max(), shape[0] * pitches[0]

    def flat(images: Floats, outside: float) -> Floats:
        rows = np.pad(images, padding, constant_values=outside).reshape(len(images), -1)
        return np.pad(rows[:, :size], [(0, 0), (rim, rim + 32)], constant_values=outside)

    values = flat(np.concatenate([noisy, np.ones_like(noisy[:1])]), 0)
    out, weights = np.empty_like(values), np.empty((len(offsets), 32), np.float32)
    _pool(values, flat(guides, _FAR), offsets, rim, weights, out)
    planes = out[:, rim : rim + size].reshape(len(out), shape[0], *padded[1:])
    sums = planes[..., : shape[1], : shape[2]]
    return sums[:-1], sums[-1]


@kernel
def _pool(
    values: Floats, guides: Floats, offsets: Indices, rim: int, weights: Floats, out: Floats
) -> None:
    pitch, one = values.shape[1], splat(1.0, X32)
    for first in range(rim, pitch - rim - 32, 32):
        for i in range(len(offsets)):
            distance = splat(0.0, X32)
            for own in range(first, guides.size, pitch):
                apart = load(guides, own + at(offsets, i), X32) - load(guides, own, X32)
                distance += apart * apart
            weight = (one - distance) * exceeds(one, distance)
            weight = (weight * weight) * (weight * weight)
            store(weights, 32 * i, weight)
        for own in range(first, values.size, pitch):
            sums = splat(0.0, X32)
            for i in range(len(offsets)):
                sums += load(weights, 32 * i, X32) * load(values, own + at(offsets, i), X32)
            store(out, own, sums)
