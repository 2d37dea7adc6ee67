"""Hot and cold pixels and cosmic rays: narrower than the optics allow, and unlike the picture."""

import numpy as np
from scipy.ndimage import label, uniform_filter

from gpdenoise.arrays import Array
from gpdenoise.engine.screening import optics
from gpdenoise.engine.screening.peaks import Peaks, by_cell, find_peaks
from gpdenoise.engine.screening.surroundings import (
    around,
    grown,
    median,
    places_of,
    ring,
    sixteenths,
)

_CLEAR, _CLEAR_WHEN_ASKED = 6, 5  # times the noise
_PIT = 3  # likewise
_REACH = 48  # of a track from its peak
_MOST_TRACKS = 200
_LARGEST_TRACK, _LARGEST_SPECK, _LARGEST_CLUSTER = 200, 9, 3  # pixels
_NOISE_JUMP = 14  # times the noise: the tallest jump that it makes by itself, if heavy-tailed
_FEWEST_JUMPS = 16  # that show what the picture can do
# Densities of bright specks: above the first they may be photons, and above the second they are.
_SPARSE, _DENSE = 0.0015, 0.02
_BLOCK = np.indices((4, 4)).reshape(2, -1).T - 1


def impossible_specks(pixels: Array) -> Array:
    """A mask like the (sample, y, x) pixels, of the specks and tracks that cannot be signal."""
    found, is_grey = np.zeros(pixels.shape, bool), len(pixels) == 1
    for plane, mask in zip(pixels, found, strict=True):
        if peaks := find_peaks(plane, _CLEAR, 0.1 if is_grey else 0.02):
            mask |= _impossible(plane, peaks, is_grey=is_grey)
    return found


def narrow_specks(plane: Array) -> Array:
    """A mask of all specks that are a pixel or so wide, whatever made them."""
    peaks = find_peaks(plane, _CLEAR_WHEN_ASKED, None)
    if peaks is None:
        return np.zeros(plane.shape, bool)
    peaks = peaks.only(optics.are_narrow(peaks) & (peaks.height > _CLEAR_WHEN_ASKED * peaks.noise))
    return _footprints(plane, peaks, _LARGEST_SPECK, len(peaks.y))[0] > 0


def _impossible(plane: Array, peaks: Peaks, *, is_grey: bool) -> Array | bool:
    narrow = optics.too_narrow(peaks, plane.size)
    if not narrow.any():
        return False
    chosen = peaks.only(narrow)
    # Tracks are found in raw frames. In a colour picture they would be strokes.
    largest = _LARGEST_TRACK if is_grey else _LARGEST_CLUSTER
    owners, is_compact = _footprints(plane, chosen, largest, _MOST_TRACKS)
    if not is_compact.any():
        return False
    spots = np.zeros(plane.shape, bool)
    spots[peaks.only(~narrow & (peaks.height > 10 * peaks.noise)).places] = True
    jump = _tallest_jump(plane, grown(spots | (owners > 0)), int(is_compact.sum()))
    unlike = (chosen.height > 1.5 * jump) | (jump < _NOISE_JUMP * chosen.noise)
    if _may_be_photons(plane, peaks):
        unlike &= chosen.sign < 0
    found = np.append(False, unlike)[owners]
    noise = float(np.median(chosen.noise))
    if -chosen.sign[unlike].sum() > _SPARSE * plane.size and jump < _NOISE_JUMP * noise:
        found |= _pits(plane, noise)
    return found


def _pits(plane: Array, noise: float) -> Array:
    """All that lies well under the ground: where cold pixels abound, they also touch."""
    known = np.where(np.isfinite(plane), plane, np.median(plane[np.isfinite(plane)]))
    found = plane < uniform_filter(known, 5) - 2 * noise
    places = places_of(found)
    found[places] = plane[places] < median(around(plane, places, ring(1, 2))) - _PIT * noise
    return found


def _footprints(plane: Array, peaks: Peaks, largest: int, most: int) -> tuple[Array, Array]:
    """For each pixel, the number of its peak from 1; and which peaks are specks or tracks.

    Only the tallest `most` that are not lone pixels are traced.
    """
    owners = np.zeros(plane.shape, np.int32)
    near = (around(plane, peaks.places, ring(1, 1)) - peaks.ground[:, None]) * peaks.sign[:, None]
    is_compact = ~(near > 4 * peaks.noise[:, None]).any(1)
    owners[peaks.only(is_compact).places] = np.flatnonzero(is_compact) + 1
    order = np.argsort(-peaks.height, kind="stable")
    for i in order[~is_compact[order]][:most]:
        y, x, sign, height, noise, _, ground = (field[i] for field in peaks)
        if owners[y, x]:
            continue
        reach = min(_REACH, largest)
        top, left = max(y - reach, 0), max(x - reach, 0)
        window = slice(top, y + reach + 1), slice(left, x + reach + 1)
        rise = sign * (plane[window] - ground)
        parts, _ = label(rise > max(4 * noise, 0.1 * height), np.ones((3, 3)))
        body = parts == parts[y - top, x - left]
        if _is_speck(rise, body, noise, largest if sign > 0 else _LARGEST_CLUSTER):
            is_track = body.sum() > _LARGEST_CLUSTER
            wings = grown(body) & (is_track | (rise > 2 * noise)) & np.isfinite(rise)
            owners[window][wings & (owners[window] == 0)] = i + 1
            is_compact[i] = True
    return owners, is_compact


def _is_speck(rise: Array, body: Array, noise: float, largest: int) -> bool:
    """Small, thin, and not of one ink as a stroke is."""
    heights = rise[body]
    if not 0 < len(heights) <= largest:
        return False
    if len(heights) <= _LARGEST_CLUSTER:
        return True
    is_thick = (~grown(~body) & (rise > 0.5 * heights.max())).sum() > 0.2 * len(heights)
    level = np.count_nonzero(heights > 0.95 * heights.max() - 4 * noise)
    return bool(not is_thick and level < max(len(heights) / 4, 4))


def _tallest_jump(plane: Array, ignored: Array, specks: int) -> float:
    """How high the rest of the picture jumps from one pixel to the next, in more than a few places.

    Mixed differences are blind to the straight steps between a sensor's parts.
    """
    known = np.where(ignored | np.isinf(plane), np.nan, plane)
    jumps = np.abs(np.diff(np.diff(known, axis=0), axis=1))
    jumps = np.fmax(jumps, 0)
    rank = max(_FEWEST_JUMPS, specks)
    sampled = np.sort(jumps.ravel()[::7])
    places = places_of(jumps > sampled[max(len(sampled) - 4 * rank, 0)])
    near = around(plane, places, _BLOCK)
    # The flank of a bright star is steep, but not abrupt.
    abrupt = jumps[places] > 0.5 * (np.fmax.reduce(near, 1) - np.fmin.reduce(near, 1))
    tallest = np.sort(jumps[places][abrupt])
    return float(tallest[-rank] if len(tallest) >= rank else jumps[places].min(initial=jumps.max()))


def _may_be_photons(plane: Array, peaks: Peaks) -> bool:
    """Whether bright peaks are very many, or all that there is to see and many or clustered."""
    known = sixteenths(places_of(np.isfinite(plane)), plane.shape)
    density = peaks.sign.sum() / known.sum()  # noise has two tails
    counts = sixteenths(peaks.only(peaks.sign > 0).places, plane.shape)
    expected = counts.sum() * known / known.sum()
    is_clustered = counts.sum() > 20 and np.mean((counts - expected) ** 2 / (expected + 0.5)) > 3
    if density > _DENSE or not (density > _SPARSE or is_clustered):
        return bool(density > _DENSE)
    levels = by_cell(plane[::3, ::3]).ravel()
    contrast = np.fmax.reduce(levels) - np.fmin.reduce(levels)
    return not (contrast > 2 * np.quantile(peaks.noise, 0.25) or optics.are_stars(peaks).any())
