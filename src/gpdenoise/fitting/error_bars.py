"""Fit the error bars to a model's errors."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.fitting.samples import Sample
from gpdenoise.steps.gp.error_bars import ErrorBars, evidence
from gpdenoise.steps.gp.inductive import ROLES, Inductive, role

_LEVELS = 24


def fit_error_bars(stage: Inductive, samples: Sequence[Sample]) -> ErrorBars:
    """`samples` hold the estimates of all the steps before `stage`."""
    clues, errors = defaultdict(list), defaultdict(list)
    for sample in samples:
        for channel, prediction in enumerate(stage.predict(sample.noisy, sample.estimates)):
            ys, xs = (centres.astype(int) for centres in prediction.centres)
            error = (prediction.mean - sample.truth[channel])[np.ix_(ys, xs)]
            key = role(sample.noisy, channel)
            clues[key].append(evidence(prediction).reshape(-1, error.size).T)
            errors[key].append(np.abs(error).ravel())
    fitted = {key: _fit(np.concatenate(clues[key]), np.concatenate(errors[key])) for key in clues}
    by_role = [fitted.get(key, fitted[min(fitted)]) for key in range(ROLES)]
    return ErrorBars(*(np.array(column, np.float32) for column in zip(*by_role, strict=True)))


def _fit(clues: Array, errors: Array) -> tuple[Array, Array, Array]:
    x = np.column_stack([clues - clues.mean(0), np.ones(len(clues))])
    solve = np.linalg.inv(x.T @ x + 1e-4 * len(x) * np.diag([1] * clues.shape[1] + [0]))
    weights = np.zeros(x.shape[1])
    weights[-1] = np.log(errors.mean() + 1e-6)
    # Fisher scoring for the logarithm of the mean absolute error, under a gamma likelihood.
    for _ in range(12):
        weights += solve @ (x.T @ (np.minimum(errors * np.exp(-(x @ weights)), 8) - 1))
    score = clues @ weights[:-1]
    levels = np.array_split(np.argsort(score), _LEVELS)
    scores = np.array([score[level].mean() for level in levels])
    stds = np.array([np.quantile(errors[level], 0.95) / 1.96 for level in levels])
    # Past the outer levels, std follows the score for a little way.
    scores = np.array([scores[0] - 0.5, *scores, scores[-1] + 0.5])
    stds = np.array([stds[0] * np.exp(-0.5), *stds, stds[-1] * np.exp(0.5)])
    return weights[:-1], scores, np.maximum.accumulate(stds) ** 2
