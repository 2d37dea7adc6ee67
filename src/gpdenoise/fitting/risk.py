"""Judge a model on noisy pieces with no truth, by Stein's unbiased estimate of its error.

For each pixel, E(f − x)² = E(f − y)² + 2 cov(f, y) − var(y). The covariance comes from one random
probe: Ramani, Blu and Unser, "Monte-Carlo SURE", 2008. All is in the image's units, as PSNR is.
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
from gpdenoise.noise.correlated import Camera
from gpdenoise.noise.models import NoiseModel
from gpdenoise.noise.transforms import local_mean

_PROBE = 0.3  # of the noise. The response to less is lost among patches that swap their matches.
_DRAWS = 24  # of the noise, which show its mean, its variance and its tails
_WINDOW = 9  # pixels
_ERROR_TO_COVARIANCE = (0.6, 1.5)
_MOST_GAIN = 20.0  # as a ratio of squared errors: beyond, what is left is lost in the test's noise


class Verdict(NamedTuple):
    gain: float  # dB
    doubt: float  # the standard error of the squared error that is saved, as a share of that


class _Scores(NamedTuple):
    """For each pixel of each sample, in units of the piece's mean noise variance."""

    saved: Array  # the base's squared error less the fitted model's, on average
    error: Array  # the fitted model's, on average
    covariance: Array  # of its result with the noise


def judge(
    base: Model,
    fitted: Model,
    pieces: Sequence[Piece],
    rng: Generator,
    workers: int | None,
    progress: Progress,
) -> Verdict:
    """Neither model may have seen these pieces' noise."""
    jobs = list(zip(pieces, rng.spawn(len(pieces)), strict=True))
    scores = run_all(lambda job: _scores((base, fitted), *job), jobs, workers, progress)
    saved, error, covariance = (np.concatenate(x, None) for x in zip(*scores, strict=True))
    # The error is a small difference from the noise's variance, which may be a little off. But a
    # posterior mean's squared error is its covariance, and a good model's is near that.
    after = np.clip(error.mean(), *(covariance.mean() * share for share in _ERROR_TO_COVARIANCE))
    after = max(after, abs(saved.mean()) / _MOST_GAIN, 1e-12)
    before = after + saved.mean()
    # Neighbouring pixels err together, but long runs of them do not.
    runs = np.array([run.mean() for run in np.array_split(saved, 32)])
    doubt = runs.std() / len(runs) ** 0.5 / max(abs(saved.mean()), 1e-12)
    return Verdict(float(10 * np.log10(before / after)) if before > 0 else 0.0, float(doubt))


def _scores(models: tuple[Model, Model], piece: Piece, rng: Generator) -> _Scores:
    assert piece.noise
    noise, pixels = piece.noise.model, piece.pixels
    solved = [solve_tile(model, pixels, noise, with_std=False) for model in models]
    results = np.array([own.in_image_units()[0] for own in solved])
    level = results.mean(0)
    draws = np.array([noise.draw(level, rng) for _ in range(_DRAWS + 2)])
    mean, variance = draws[2:].mean(0), draws[2:].var(0, ddof=1)
    probe = (draws[0] - draws[1]) / 2**0.5
    bounds = pixels.min((1, 2), keepdims=True), pixels.max((1, 2), keepdims=True)
    if isinstance(noise, Camera):  # its results are means of what is seen, clipped or not
        factor = _as_read(solved[0]) / np.maximum(local_mean(variance, _WINDOW), 1e-300)
        seen, mean, variance, probe = pixels, level, variance * factor, probe * factor**0.5
    else:
        seen = _unclipped(pixels, bounds, results[1], noise, rng)
        variance *= 1 + 1 / _DRAWS  # the mean has an error too
    # The probe takes the place of some of the noise, or the excess would be taken for detail.
    pushed = (mean + (1 - _PROBE**2) ** 0.5 * (seen - mean) + _PROBE * probe).clip(*bounds)
    probed = [solve_tile(model, pushed, noise, with_std=False) for model in models]
    covariances = probe * ([own.in_image_units()[0] for own in probed] - results) / _PROBE
    errors = np.square(results - (seen - mean + level)) + 2 * covariances - variance
    unit = variance.mean() + 1e-300
    return _Scores((errors[0] - errors[1]) / unit, errors[1] / unit, covariances[1] / unit)


def _as_read(solved: Solved) -> Array:
    """The noise's variance at each place, which a draw does not imitate."""
    return solved.frame.std(np.ones_like(solved.estimate), solved.estimate) ** 2


def _unclipped(
    pixels: Array, bounds: tuple[Array, Array], estimate: Array, noise: NoiseModel, rng: Generator
) -> Array:
    """Each pixel at a bound takes a value from beyond it, if the noise can reach there."""
    seen, at_least, at_most = pixels, pixels == bounds[0], pixels == bounds[1]
    for _ in range(_DRAWS):
        drawn = noise.draw(estimate, rng)
        seen = np.where(at_least & (drawn <= pixels) | at_most & (drawn >= pixels), drawn, seen)
    return seen
