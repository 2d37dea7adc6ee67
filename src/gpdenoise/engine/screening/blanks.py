"""Regions of one value that were never measured: masks, padding and dropped rows.

Clipped noise and sparse photons fray into what surrounds them, and flat paint borders on more flat
paint. A blank ends cleanly, in noise.
"""

import numpy as np
from scipy.ndimage import label, uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.engine.screening.surroundings import around, extremes, grown, median, places_of, ring

_RUN = (1, 2, 4, 7)  # shifts that find 15 ties in a row, so 16 equal pixels
_SAMPLED = 1000
_LEAST_AREA = 32
_MOST_VALUES = 4
_MOST_TIES = 0.35  # between neighbours in noise; 0.27 when sigma is one step
_CLEAN, _STRAY = 0.8, 0.02  # shares of a blank's rim
_CLIFF = 6  # times the differences between neighbours


def blanks(pixels: Array) -> Array:
    """A (y, x) mask, for (sample, y, x) pixels."""
    found = np.zeros(pixels.shape[1:], bool)
    runs = _runs(pixels)
    if np.count_nonzero(runs) < _LEAST_AREA:
        return found
    for colour in _bordering_on_noise(pixels, runs):
        equal = (pixels == colour[:, None, None]).all(0)
        found |= _ending_cleanly(pixels, colour, equal, runs) | _bars(equal) | _bars(equal.T).T
    return found


def _runs(pixels: Array) -> Array:
    """Pixels in long runs of one value, along a row or a column."""
    found = np.zeros(pixels.shape[1:], bool)
    for samples, out in ((pixels, found), (pixels.swapaxes(1, 2), found.T)):
        starts = np.ones_like(out[1:])
        for sample in samples:
            starts &= sample[1:] == sample[:-1]
        for shift in _RUN:
            starts = starts[shift:] & starts[:-shift]
        if starts.any():
            covered = np.zeros_like(out)
            covered[: len(starts)] = starts
            for shift in (1, *_RUN):
                covered[shift:] |= covered[:-shift]
            out |= covered
    return found & np.isfinite(pixels[0])


def _bordering_on_noise(pixels: Array, runs: Array) -> list[Array]:
    """The colours of runs whose neighbours are mostly unlike both them and each other."""
    plane, offsets = pixels[len(pixels) // 2], ring(1, 1)
    whole_rim = grown(runs) & ~runs
    rim = places_of(whole_rim, _SAMPLED)
    own, near = plane[rim], around(plane, rim, offsets)
    in_run = around(runs, rim, offsets) == 1
    beside = tuple(np.add(rim, offsets[in_run.argmax(1)].T))
    value = plane[beside]
    outside = np.isfinite(own) & (own != value)
    if not outside.any():
        return []
    others = np.isfinite(near) & (near != value[:, None])
    ties = (near == own[:, None]).sum(1) / others.sum(1).clip(1)
    # Within a step or two, a run is noise that rounding or compression has flattened.
    step = np.diff(np.unique([own[outside], value[outside]])).min()
    jump = np.abs(own - value) / step
    is_noise = (jump > 2.5) & (ties <= np.where(jump > 2 * _CLIFF, 2, 1) * _MOST_TIES)
    _, first, group = np.unique(value[outside], return_index=True, return_inverse=True)
    votes = np.bincount(group, np.where(is_noise[outside], 1, -1))
    fewest = min(len(own) / 8, _LEAST_AREA * len(own) / np.count_nonzero(whole_rim) + 2)
    chosen = [i for i in np.argsort(-votes)[:_MOST_VALUES] if votes[i] > fewest]
    colours = pixels[:, *beside][:, outside]
    return [colours[:, first[i]] for i in chosen]


def _bars(equal: Array) -> Array:
    """Whole rows at the top and bottom that end at once, though shadows may touch them."""
    share, found = equal.mean(1), np.zeros(len(equal), bool)
    for shares, out in ((share, found), (share[::-1], found[::-1])):
        end = np.argmax(shares < 1)
        out[:end] = shares[end] < 0.5
    return np.broadcast_to(found[:, None], equal.shape)


def _ending_cleanly(pixels: Array, colour: Array, equal: Array, runs: Array) -> Array:
    """The connected parts of `equal` that hold a run, and whose rim is solid or a cliff."""
    parts, count = label(equal)
    has_run = np.bincount(parts[runs & equal], minlength=count + 1) >= _LEAST_AREA
    if not has_run.any():
        return np.zeros_like(equal)
    plane = pixels[len(pixels) // 2]
    rim = places_of(grown(has_run[parts]) & ~equal & np.isfinite(plane), 8 * _SAMPLED)
    beside = np.nan_to_num(around(parts, rim, ring(1, 1))).astype(int)
    part = (beside * has_run[beside]).max(1)

    # What lies beyond the tile may be solid too.
    deep = uniform_filter(np.pad(equal, 3), 5, np.float32, "constant") < 1.5 / 25
    solid = grown(deep, 3)[3:-3, 3:-3][rim]
    value, others = colour[len(pixels) // 2], np.where(equal, np.nan, plane)
    # A highlight that saturates was measured, but a white ground that fills the tile was not.
    solid &= value < extremes(others)[1] or equal.mean() > 0.5
    near = around(others, rim, ring(1, 1))
    differences = np.abs(near - plane[rim][:, None])
    # Lone photons have too few neighbours to say how rough they are.
    is_known = np.isfinite(differences).sum() > differences.size / 4
    roughness = median(differences.ravel()) if is_known else 0
    cliff = np.abs(plane[rim] - value) > _CLIFF * (roughness or np.inf)
    stray = np.isfinite(near).sum(1) == 0
    length, strays, *clean = (np.bincount(part, w, count + 1) for w in (None, stray, solid, cliff))
    return (has_run & (np.maximum(*clean) >= _CLEAN * length) & (strays <= _STRAY * length))[parts]
