"""A colour filter mosaic as one channel for each site of its repeating cell."""

import numpy as np

from gpdenoise.arrays import Array


def split(frames: Array, side: int) -> Array:
    """(..., y, x) as (site, ..., y, x). Sites that the frame cuts short are padded with NaN."""
    padding = [(0, 0)] * (frames.ndim - 2) + [(0, -length % side) for length in frames.shape[-2:]]
    filled = np.ma.filled(frames.astype(np.result_type(frames, np.float32)), np.nan)
    padded = np.pad(filled, padding, constant_values=np.nan)
    return np.stack([padded[..., y::side, x::side] for y, x in np.ndindex(side, side)])


def join(sites: Array, side: int, shape: tuple[int, ...]) -> Array:
    frames = np.empty(shape, sites.dtype)
    for site, (y, x) in zip(sites, np.ndindex(side, side), strict=True):
        target = frames[..., y::side, x::side]
        target[...] = site[..., : target.shape[-2], : target.shape[-1]]
    return frames
