"""Learn when to fall back, from the class's own tiles and from tiles with foreign content."""

from collections.abc import Callable, Sequence
from dataclasses import fields

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.trials import Trial
from gpdenoise.fitting.tuning.adam import Adam
from gpdenoise.steps.gp.inductive import Inductive, role
from gpdenoise.steps.guard import Guarded, Perceptron, cell_means, clues

_HIDDEN, _BATCH, _UPDATES = 24, 512, 2000
_FOREIGN_WEIGHT = 3.0  # erasing what is there is worse than leaving some noise

# The loss's derivative for these outputs, which are those of these cells.
Gradient = Callable[[Floats, Array], Floats]


def fit_guard(
    stage: Inductive, generic: int, trials: Sequence[Trial], rng: Generator, *, keeps_strokes: bool
) -> Guarded:
    """`trials` hold the estimates of all the steps before `stage`."""
    seen, columns, roles = [], [], set()
    for trial in trials:
        for channel, prediction in enumerate(stage.predict(trial.noisy, trial.estimates)):
            fallback, plane_role = trial.estimates[generic][channel], role(trial.noisy, channel)
            roles.add(plane_role)
            cells = clues(trial.noisy.planes[channel], fallback, prediction, plane_role)
            seen.append(cells.reshape(-1, cells.shape[-1]))
            change, miss = prediction.mean - fallback, trial.truth[channel] - fallback
            own_noise = trial.target_noise(channel)
            floor = own_noise.mean()
            # With a share s of the change, the squared error is a s² − 2 b s + c.
            a, b, c = (
                cell_means(x).ravel() for x in (change**2, change * miss, miss**2 - own_noise)
            )
            # Relative errors, so that the loss is close to decibels.
            weight = _FOREIGN_WEIGHT**trial.is_foreign / (max(float(c.mean()), 0) + 0.02)
            columns.append([a, b, c, np.full_like(a, weight), np.full_like(a, floor)])
    x, (a, b, c, weights, floors) = np.concatenate(seen), np.hstack(columns)

    # Cells are drawn by how much is at stake in them, which steadies the gradient.
    stakes = weights * np.minimum(np.sqrt(a) + a, 3) + 1e-9

    def error_gradient(logits: Floats, cells: Array) -> Floats:
        share = expit(logits)
        slope = (a[cells] * share - b[cells]) * share * (1 - share)
        return (slope * weights[cells] / stakes[cells]).clip(-2, 2)

    trust = _train(x, error_gradient, stakes, rng)
    share = expit(trust(x))
    errors = (a * share - 2 * b) * share + c

    def gamma_gradient(log_variance: Floats, cells: Array) -> Floats:
        variance = np.exp(log_variance)
        relative = (variance - errors[cells]) * variance / (variance + floors[cells]) ** 2
        return relative.clip(min=-30)

    return Guarded(
        **{field.name: getattr(stage, field.name) for field in fields(stage)},
        generic=generic,
        roles=tuple(sorted(roles)),
        trust=trust,
        log_variance=_train(x, gamma_gradient, np.ones(len(x)), rng),
        keeps_strokes=keeps_strokes,
    )


def _train(x: Floats, gradient: Gradient, chances: Array, rng: Generator) -> Perceptron:
    # One array, so that Adam treats both layers at once: the last row is the output layer.
    weights = rng.normal(0, x.shape[1] ** -0.5 / 2, (x.shape[1] + 1, _HIDDEN)).astype(np.float32)
    hidden, output = weights[:-1], weights[-1]
    adam = Adam(weights, 0.02, _UPDATES)
    drawn = np.repeat(np.arange(len(x)), _draws(chances, _UPDATES * _BATCH, rng))
    for cells in rng.permutation(drawn).reshape(_UPDATES, -1):
        inputs = x[cells]
        units = np.tanh(inputs @ hidden)
        slopes = gradient(units @ output, cells).astype(np.float32)
        by_hidden = inputs.T @ (np.outer(slopes, output) * (1 - units**2))
        adam.update(np.vstack([by_hidden, slopes @ units]))
    return Perceptron(hidden.copy(), output.copy())


def _draws(chances: Array, count: int, rng: Generator) -> Array:
    """How often each is drawn."""
    chances = chances.astype(np.float64)
    return rng.multinomial(count, chances / chances.sum())
