"""For a scene that moves: average each frame with its matches nearby, and denoise again."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.steps import Observed
from gpdenoise.steps.series.frames import Denoiser, Moments
from gpdenoise.steps.series.neighbours import Fused, Neighbour, fuse

NEAR = (*range(-6, 0), *range(1, 7))
APART = (-6, -3, 3, 6)  # for frames that share noise with the next
_FADE = 6.0  # frames
# Averaging blurs, as the same average of the first estimates shows. So much of that is taken back.
_BLUR = 0.26
_DISAGREEMENT = 0.03  # the squared difference between two estimates that are equally good
_BLUR_LEFT = 0.7  # as a share of its variance


def estimate(
    series: Observed, denoise: Denoiser, alone: Callable[[int], Moments], offsets: Sequence[int]
) -> Moments:
    """Each frame is helped by those at these offsets from it."""
    first = np.stack(list(map(alone, range(len(series.planes)))), axis=1)
    frames = list(map(Neighbour, series.planes, first[0], strict=True))
    result = first.copy()
    for i, own in enumerate(frames):
        near = [i + offset for offset in offsets if 0 <= i + offset < len(frames)]
        if not near:
            continue
        trusts = [np.exp(-(((j - i) / _FADE) ** 2)) for j in near]
        fused = fuse(own, [frames[j] for j in near], trusts)
        # Where no neighbour has anything to add, the frame keeps the result that it had alone.
        share = np.clip(3 * (0.97 - fused.noise_var), 0, 1)
        if not share.any():
            continue
        second = _again(series, fused, denoise)
        # Where the second estimate differs much, the first was too smooth, and so is the second.
        apart = uniform_filter(np.square(second[0] - own.estimate), 9, axes=(1, 2))
        detail = apart / (apart + _DISAGREEMENT)
        change = (0.8 + 0.42 * detail) * (second[0] - own.estimate)
        change += 0.07 * detail * (fused.noisy - second[0]) - _BLUR * (
            fused.estimate - own.estimate
        )
        change *= share
        change -= share * change.sum((1, 2), keepdims=True) / (share.sum((1, 2), keepdims=True) + 1)
        result[0, i] += change
        blur = uniform_filter(np.square(fused.estimate - own.estimate), 5, axes=(1, 2))
        result[1:, i] += share * (second[1:] + _BLUR_LEFT * blur - first[1:, i])
    return result


def _again(series: Observed, fused: Fused, denoise: Denoiser) -> Moments:
    """Denoise the average, at the noise level that is left in it."""
    sigma = np.sqrt(np.median(fused.noise_var[:, ::4, ::4], axis=(1, 2), keepdims=True))
    # Where fewer patches matched, the greater noise is turned down to that level.
    damping = np.minimum(sigma / np.sqrt(fused.noise_var), 1)
    even = (fused.estimate + (fused.noisy - fused.estimate) * damping) / sigma
    made = denoise(
        Observed(even, series.grain, series.level / sigma, series.sigma * float(sigma[0, 0, 0]))
    )
    made[0] *= sigma
    made[1:] *= np.maximum(fused.noise_var, sigma**2)
    return made
