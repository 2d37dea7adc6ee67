"""Tell correlated noise from texture, which is just as grainy.

Noise is the same everywhere and in every direction, falls steeply at the finest scale, levels off
at coarse ones, and is strong in chroma. Texture is rarely all of these.
"""

from collections.abc import Sequence

import numpy as np

from gpdenoise.noise.spectrum import Spectrum

_WHITE_SLOPE = 0.25  # into the finest octave: a little texture gives white noise as much


def noise_share(spectra: Sequence[Spectrum]) -> float:
    """How much of the measured std to treat as noise: none, or less than all where in doubt."""
    luma, *chroma = spectra
    if luma.slopes[-1] < _WHITE_SLOPE:
        return float(any(map(_is_plainly_noise, chroma)) and _is_even(luma))
    if _is_plainly_noise(luma):
        return 1.0
    odds = _log_odds(luma, chroma)
    return 0.0 if odds < 0.4 else min(0.7 + 0.2 * odds, 1.0)


def _is_even(plane: Spectrum) -> bool:
    return bool(plane.unevenness[:2].sum() < 0.45 and plane.is_gaussian and plane.lean < 0.4)


def _is_plainly_noise(plane: Spectrum) -> bool:
    """Even and Gaussian, with a spectrum that goes on falling where white noise's would not."""
    _, middle, fine = plane.slopes
    falls = fine > _WHITE_SLOPE and plane.last_slope > min(0.52 * fine, 0.45)
    levels_off = middle < 0.45 * fine and plane.unevenness[:2].sum() < 0.15 and plane.lean < 0.3
    return bool(falls and (_is_even(plane) or levels_off))


def _log_odds(luma: Spectrum, chroma: Sequence[Spectrum]) -> float:
    """A logistic regression of simulated cameras against clean crops of the training photos."""
    colour = np.log(np.mean([*map(_mottle, chroma)]) / _mottle(luma) / 0.25) if chroma else 0.0
    return float(
        3.7
        + luma.slopes @ [-5.6, -2.1, 6.6]
        - 3.3 * np.sqrt(luma.unevenness.sum().clip(0, 4) + 0.02)
        - 2.8 * luma.lean
        - 9.5 * min(luma.prominence, 0.7)
        + 0.7 * np.clip(colour, -1, 1)
    )


def _mottle(plane: Spectrum) -> float:
    """The amplitude at 1/8 of a cycle per pixel."""
    return float(plane.std.mean() * np.exp(plane.grain[1]))
