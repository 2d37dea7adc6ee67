"""Find strokes in what an estimate removed. One too faint for a patch adds up along its length."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter

from gpdenoise.arrays import Array, Floats

_LONGEST = 64  # pixels. Each length is tried at as many headings as it has pixels.
_SHORTEST = 8
_MOST = 1000  # segments of one length and heading, which bounds time and memory
_RIM = _LONGEST // 2 + 2
_BLUR = (0.25, 0.5, 0.25)
_NOISE_PER_ROOT_LENGTH = 0.305  # of `line_sums` over unit noise, once blurred
# In standard deviations: where a segment is as likely a stroke as not, and where it is ignored.
_EVEN_ODDS, _NEGLIGIBLE = 4.5, 3.5
# Noise reaches `_EVEN_ODDS` hundreds of times in a megapixel, but not this. A segment is drawn only
# if it touches one that is so plain.
_BEYOND_CHANCE = 6.0
_SLACK = 2  # by which the weakest quarter of a true stroke may seem to fall short
_RIVAL = 0.75  # of the score of the plainest segment that one meets


def heading_of(index: int, count: int) -> Array:
    return np.array([np.sin(index * np.pi / count), np.cos(index * np.pi / count)])


def line_sums(plane: Floats, heading: Array, longest: int) -> Iterator[tuple[int, Floats]]:
    """Lengths from 4 up, each with the sums of every other pixel of a segment about each pixel.

    The plane needs a rim of zeros that is half as wide as `longest`.
    """
    sums, length = plane.ravel(), 4
    while length <= longest:
        # Two lines end to end make one that is twice as long.
        apart = abs(int(np.rint(heading * length / 2) @ [plane.shape[1], 1]))
        shorter, sums = sums, np.zeros_like(sums)
        np.add(shorter[apart:], shorter[:-apart], out=sums[apart // 2 : apart // 2 - apart])
        yield length, sums.reshape(plane.shape)
        length *= 2


class Strokes:
    """The straight segments along which a plane of unit noise is not noise alone."""

    def __init__(self, removed: Floats) -> None:
        self._inside = np.pad(np.ones_like(removed), _RIM)
        smooth = correlate1d(correlate1d(_rimmed(removed), _BLUR, 0), _BLUR, 1)
        found = [
            _likely_segments(smooth, sums, heading, length)
            for index in range(_LONGEST)
            for heading in [heading_of(index, _LONGEST)]
            for length, sums in line_sums(smooth, heading, _LONGEST)
            if length >= _SHORTEST and index * length % _LONGEST == 0
        ]
        # A segment that meets a much plainer one owes its score to that one, and would blur it.
        plainest = np.zeros(smooth.size)
        for pixels, scores in found:
            np.maximum.at(plainest, pixels.ravel(), scores.repeat(pixels.shape[1]))
        self._segments = []
        self._is_sure = maximum_filter(plainest.reshape(smooth.shape) >= _BEYOND_CHANCE, 3).ravel()
        for pixels, scores in found:
            kept = scores >= _RIVAL * plainest[pixels].max(1)
            odds = np.exp(np.minimum(scores[kept] ** 2 - _EVEN_ODDS**2, 1200) / 2)
            # The longer the segments, the more of them pass through each pixel.
            self._segments.append((pixels[kept], odds * 16 / pixels.shape[1]))
        self._pixels = np.concatenate([pixels.ravel() for pixels, _ in self._segments])
        self._odds = self._summed([odds for _, odds in self._segments])

    @property
    def chance(self) -> Floats:
        """That each pixel lies on a stroke."""
        return (self._odds / (1 + self._odds)).astype(np.float32)

    def part_of(self, plane: Floats) -> Floats:
        """The plane's mean along each pixel's sure segments, weighed by their odds against none."""
        rimmed = _rimmed(plane)
        sure = [odds * self._is_sure[pixels].any(1) for pixels, odds in self._segments]
        weighed = [
            odds * rimmed.take(pixels).sum(1) / self._inside.take(pixels).sum(1)
            for odds, (pixels, _) in zip(sure, self._segments, strict=True)
        ]
        return (self._summed(weighed) / (1 + self._summed(sure))).astype(np.float32)

    def _summed(self, values: list[Array]) -> Array:
        """From a value for each segment, to each pixel's total."""
        pairs = zip(values, self._segments, strict=True)
        spread = np.concatenate([value.repeat(pixels.shape[1]) for value, (pixels, _) in pairs])
        totals = np.bincount(self._pixels, spread, self._inside.size)
        return totals.reshape(self._inside.shape)[_RIM:-_RIM, _RIM:-_RIM]


def _rimmed(plane: Floats) -> Floats:
    """One hot pixel is not a line."""
    return np.pad(plane.clip(-4, 4), _RIM)


def _likely_segments(
    smooth: Floats, sums: Floats, heading: Array, length: int
) -> tuple[Array, Array]:
    """A row of flat positions for each, and its score in standard deviations."""
    sizes = np.abs(sums[_RIM:-_RIM, _RIM:-_RIM])
    # Striped or coarse noise raises the bar.
    std = max(_NOISE_PER_ROOT_LENGTH * length**0.5, 1.25 * float(sizes[::3, ::3].mean()))
    likely = np.flatnonzero(sizes > _NEGLIGIBLE * std)
    if not len(likely):
        return np.empty((0, 1), int), np.empty(0)
    ys, xs = np.divmod(likely[sizes.take(likely).argsort()[-_MOST:]], sizes.shape[1])
    steepest, flat = np.abs(heading).max(), [sums.shape[1], 1]
    steps = round(length / 2 * steepest)
    along = np.rint(np.outer(np.arange(-steps, steps + 1), heading / steepest)).astype(int) @ flat
    centres = (np.column_stack([ys, xs]) + _RIM) @ flat
    pixels, scores = centres[:, None] + along, sums.take(centres).astype(np.float64) / std
    # Every quarter must bear the segment out, or a spot would send out rays.
    quarters = [part.mean(1) for part in np.array_split(smooth.take(pixels), 4, axis=1)]
    weakest = np.min(quarters * np.sign(scores), axis=0) * length / 2 / std
    return pixels, np.clip(weakest + _SLACK, 0, np.abs(scores))
