"""Find how blocks of a scene move from one frame to another."""

import numpy as np
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Floats, Indices
from gpdenoise.patches.matching import Search, match
from gpdenoise.patches.rows import grid

# Motion is found for large blocks: a small patch would choose whichever repeats its own error.
_BLOCKS = Search(count=1, window=16, stride=8, size=24, toll=3.0)
_PAIRS, _BLUR = 4, 1.2


def moved(positions: Indices, size: int, own: Floats, theirs: Floats) -> Indices:
    """Where patches of `own` lie in `theirs`. Each follows the block most nearly centred on it."""
    # Frames may differ in brightness, as when a lamp flickers or a dye fades.
    theirs = theirs + np.median(own[::4, ::4] - theirs[::4, ::4])
    blocks, width = grid(own.shape, _BLOCKS.size, _BLOCKS.stride), own.shape[1]
    reach = _BLOCKS.window // 2
    motion = np.divmod(match(own, _BLOCKS, theirs)[:, 0] - blocks + reach * (width + 1), width)
    counts = [(side - _BLOCKS.size) // _BLOCKS.stride + 1 for side in own.shape]
    corner = np.divmod(positions, width)
    nearest = [(c - (_BLOCKS.size - size - _BLOCKS.stride) // 2) // _BLOCKS.stride for c in corner]
    block = np.ravel_multi_index(nearest, counts, mode="clip")
    y, x = (
        np.clip(start + shift[block] - reach, 0, side - size)
        for start, shift, side in zip(corner, motion, own.shape, strict=True)
    )
    return (y * width + x).astype(np.int32)


def explained_by_motion(film: Floats, lag: int) -> float:
    """The share of the change over `lag` frames, beyond their noise, that motion explains."""
    lag = min(lag, len(film) - 1)
    firsts = np.unique(np.linspace(0, len(film) - 1 - lag, _PAIRS).astype(int))
    positions = np.arange(film[0].size, dtype=np.int32).reshape(film[0].shape)[4:-4:2, 4:-4:2]
    still = followed = 0.0
    for first in firsts:
        own, theirs = gaussian_filter(film[[first, first + lag]], _BLUR, axes=(1, 2))
        found = moved(positions.ravel(), 1, own, theirs)
        still += np.var(own.take(positions) - theirs.take(positions))
        followed += np.var(own.take(positions).ravel() - theirs.take(found))
    noise = len(firsts) * 2 / (4 * np.pi * _BLUR**2)
    return float((still - followed) / max(still - noise, noise / 2))
