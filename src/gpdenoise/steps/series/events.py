"""Put back what is too brief or too small to make a component: a flash in one frame, say."""

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from gpdenoise.arrays import Array, Floats
from gpdenoise.grain import coefficient_variance
from gpdenoise.steps import Observed
from gpdenoise.steps.series.frames import LATTICE, Denoiser, Moments, binned, box_sums, component

_SCALES = 3  # squares of 3, 6 and 12 pixels
_PLAIN = 5.3  # standard deviations
_BRIEF = 60.0  # the least energy of an event whose height is fitted, in units of the noise's
_CELL = LATTICE // 2
_RIM = 4  # cells round an event, that its denoiser sees


def with_events(series: Observed, made: Moments, denoise: Denoiser) -> Moments:
    """Wherever something plain was removed, denoise what was removed and add it back, in place."""
    _restore_heights(series.planes, made[0])
    left = series.planes - made[0]
    found = _plain_cells(left, series.grain).any(-3)
    for place in map(tuple, np.argwhere(found.any((-2, -1)))):
        near = maximum_filter(found[place], 3)
        box = [_around(near.any(axis)) for axis in (1, 0)]
        y, x = (slice(span.start * _CELL, span.stop * _CELL) for span in box)
        mask = near[*box].repeat(_CELL, 0).repeat(_CELL, 1).astype(np.float32)
        restored = denoise(component(series, left[place][..., y, x]))
        made[:, *place][..., y, x] += uniform_filter(mask, 3) * restored
    return made


def _restore_heights(noisy: Floats, estimate: Floats) -> None:
    """Scale whatever stands out from the frames beside it, to fit the noisy frame best."""
    for i in range(1, len(estimate) - 1):
        before, own, after = estimate[i - 1 : i + 2]
        # The difference from the nearer neighbour, if both lie on one side.
        brief = own - np.clip(own, np.minimum(before, after), np.maximum(before, after))
        if np.abs(brief).max() < 1:
            continue
        near = slice(i - 1, i + 2)
        energy, fit = (
            uniform_filter(binned(brief * other, _CELL), 3, axes=(-2, -1)) * (9 * _CELL)
            for other in (brief, noisy[near] - estimate[near])
        )
        gain = fit / np.maximum(energy, _BRIEF) * np.clip(energy / _BRIEF - 1, 0, 1)
        # What it lost may have gone into the frames beside it.
        gain[1], gain[::2] = gain[1].clip(0, 1), gain[::2].clip(-0.5, 0)
        estimate[near] += brief * gain.repeat(_CELL, -2).repeat(_CELL, -1)


def _plain_cells(left: Floats, grain: Floats) -> Array:
    shape = (*left.shape[:-2], *(n // _CELL for n in left.shape[-2:]))
    found = np.zeros(shape, bool)
    for scale in range(_SCALES):
        step, left = 2**scale, binned(left, 2) if scale else left
        sums = np.abs(box_sums(left))
        box = np.full((1, 3 * step), (3 * step) ** -0.5)
        expected = 3 * np.sqrt([coefficient_variance(row, box) for row in grain])
        # The noise may have more power at this scale than its model has.
        seen = 1.25 * sums[..., ::3, ::3].mean()
        *place, y, x = np.unravel_index(
            np.flatnonzero(sums > (_PLAIN * np.maximum(expected, seen)).astype(np.float32)),
            sums.shape,
        )
        found[*place, (y + 1) * step // _CELL, (x + 1) * step // _CELL] = True
    return found


def _around(wanted: Array) -> slice:
    first, last = np.flatnonzero(wanted)[[0, -1]]
    return slice(max(first - _RIM, 0), min(last + 1 + _RIM, len(wanted)))
