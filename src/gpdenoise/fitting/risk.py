"""Judge a model on noisy pieces with no truth, by Stein's unbiased estimate of its error.

Under noise of unit variance, E|f − x|² = E|f − y|² + 2 div f − 1 for each pixel. The divergence
comes from one random probe: Ramani, Blu and Unser, "Monte-Carlo SURE", 2008.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.engine.pipeline import Solved, solve_tile
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.pieces import Piece
from gpdenoise.models.model import Model
from gpdenoise.noise.transforms import local_mean

_PROBE = 0.3  # of the noise. The response to less is lost among patches that swap their matches.
_WINDOW = 9  # pixels
_BUSY = 0.3  # an estimate's local variance, over the noise's, at which it is half busy
_DIVERGENCE_DOUBT = 0.15  # the most by which the base's squared error is taken to differ from it
_MOST_GAIN = 20.0  # as a ratio of squared errors: beyond, what is left is lost in the test's noise


class Verdict(NamedTuple):
    gain: float  # dB
    doubt: float  # the standard error of the squared error that is saved, as a share of that


class _Scores(NamedTuple):
    """For each pixel of each plane, in units of the noise's variance."""

    loss: Array  # the squared error plus the noise's variance, on average
    divergence: Array
    busyness: Array  # from 0 where the estimate is flat, to 1


def judge(
    base: Model,
    fitted: Model,
    pieces: Sequence[Piece],
    rng: Generator,
    workers: int | None,
    progress: Progress,
) -> Verdict:
    """Neither model may have seen these pieces' noise."""

    def work(job: tuple[Piece, int]) -> list[_Scores]:
        return [_scores(model, *job) for model in (base, fitted)]

    jobs = list(zip(pieces, rng.integers(2**31, size=len(pieces)).tolist(), strict=True))
    old, new = zip(*run_all(work, jobs, workers, progress), strict=True)
    saved = np.concatenate([(a.loss - b.loss).ravel() for a, b in zip(old, new, strict=True)])
    before = _squared_error(old, [scores.busyness for scores in new])
    after = max(before - saved.mean(), before / _MOST_GAIN)
    # Neighbouring pixels err together, but long runs of them do not.
    runs = np.array([run.mean() for run in np.array_split(saved, 32)])
    doubt = runs.std() / len(runs) ** 0.5 / max(abs(saved.mean()), 1e-12)
    return Verdict(float(10 * np.log10(before / after)) if before > 0 else 0.0, float(doubt))


def _scores(model: Model, piece: Piece, seed: int) -> _Scores:
    assert piece.noise
    noise, pixels = piece.noise.model, piece.pixels
    plain = solve_tile(model, pixels, noise, with_std=False)
    level = _local_mean(pixels)
    probe = (noise.draw(level, seed) - noise.draw(level, seed + 1)) * _PROBE / 2**0.5
    # The probe takes the place of some of the noise, or the excess would be taken for detail.
    probe -= (1 - (1 - _PROBE**2) ** 0.5) * (pixels - plain.frame.mean(plain.estimate))
    # The extremes stay as they are, or clipped pixels would no longer be known for clipped.
    low, high = (extreme(pixels, (1, 2), keepdims=True) for extreme in (np.min, np.max))
    pushed = np.where((low < pixels) & (pixels < high), (pixels + probe).clip(low, high), pixels)
    probed = solve_tile(model, pushed, noise, with_std=False)
    (noisy, estimate), (other_noisy, other_estimate) = _uncentred(plain), _uncentred(probed)
    push, response = other_noisy - noisy, other_estimate - estimate
    divergence = push * response / (_local_mean(push**2) + 1e-3 * _PROBE**2)
    contrast = np.abs(_local_mean(estimate**2) - _local_mean(estimate) ** 2)
    loss = np.square(estimate - noisy) + 2 * divergence
    return _Scores(loss, divergence, contrast / (contrast + _BUSY))


def _local_mean(values: Array) -> Array:
    return local_mean(values, _WINDOW)


def _uncentred(solved: Solved) -> list[Array]:
    noisy = solved.frame.noisy
    return [solved.frame.cropped(x) + noisy.level for x in (noisy.planes, solved.estimate)]


def _squared_error(scores: Sequence[_Scores], busyness: Sequence[Array]) -> float:
    """Taking the noise's variance from the loss would need it to a part in a thousand.

    But a posterior mean's squared error is its divergence, and both are small where the image is
    flat. So only their difference is measured, from how it grows with busyness within each plane.
    """
    xx, xy = 1e-9, 0.0
    for own, busy in zip(scores, busyness, strict=True):
        x = busy - busy.mean((1, 2), keepdims=True)
        xx, xy = xx + np.vdot(x, x), xy + np.vdot(x, own.loss - own.divergence)
    pixels = sum(x.size for x in busyness)
    divergence = sum(own.divergence.sum() for own in scores) / pixels
    difference = xy / xx * sum(x.sum() for x in busyness) / pixels
    # Noise that is uneven after all would pass for error.
    most = _DIVERGENCE_DOUBT * abs(divergence)
    return float(divergence + np.clip(difference, -most, most))
