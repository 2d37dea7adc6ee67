"""Fit how far a pipeline is to be trusted against the blind network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from gpdenoise.arrays import Array, Planes
from gpdenoise.cells import CELL, enlarged, pooled
from gpdenoise.opinion import Opinion
from gpdenoise.steps.weighing import BANDS, CLUES, Weighing, blurred, broad, clues

_CELLS = 300  # that are kept of each tile
_FLOOR = 0.005  # of the noise's variance: less error than this is not worth chasing
_RIDGE = 1e-5


class Case(NamedTuple):
    """Some cells of a tile whose truth is known, along each array's last axis."""

    clues: Array
    products: Array  # among the bands of the pipeline's change, and the change that is needed
    pixel: Array  # those four at one pixel
    weight: Array  # from the units of each cell's noise to the image's, with a mean of one


def case(noisy: Planes, informed: Planes, blind: Opinion, truth: Planes, rng: Generator) -> Case:
    change = informed - blind.estimate
    smooth, (wide, widest) = blurred(change), (enlarged(x, noisy.shape) for x in broad(change))
    terms = np.array([change - smooth, smooth - wide, wide - widest, truth - blind.estimate])
    chosen = rng.integers(blind.scale.size, size=_CELLS)
    maps = (
        clues(noisy, change, smooth, blind),
        pooled(terms * terms[:, None]),
        terms[..., 1::CELL, 1::CELL],
        np.exp(blind.scale - blind.scale.max()),
    )
    *kept, weight = (x.reshape(*x.shape[:-3], -1)[..., chosen].astype(np.float64) for x in maps)
    return Case._make([*kept, weight / weight.mean()])


def fit_weighing(cases: Sequence[Case]) -> Weighing:
    """The shares give the best mean PSNR, and ±1.96 std holds 95% of the errors that are left."""
    found, products, pixel, weight = (np.stack(x, -2) for x in zip(*cases, strict=True))

    def mix(shares: Array) -> Array:
        return np.concatenate([expit(np.tensordot(shares, found, 1)), -np.ones_like(found[:1])])

    def loss(flat: Array) -> tuple[float, Array]:
        w = mix(flat.reshape(BANDS, CLUES))
        pull = np.einsum("ijtc,jtc->itc", products, w)
        error = (weight * (w * pull).sum(0)).mean(1, keepdims=True) + _FLOOR
        by_odds = (2 * pull * w * (1 - w))[:BANDS] * weight / error / weight.size
        slope = np.tensordot(by_odds, found, ((1, 2), (1, 2))).ravel()
        return np.log(error).mean() + _RIDGE * flat @ flat, slope + 2 * _RIDGE * flat

    shares = minimize(loss, np.zeros(BANDS * CLUES), jac=True, method="L-BFGS-B").x
    shares = shares.reshape(BANDS, CLUES)
    variance = _log_variance(found.reshape(CLUES, -1), abs((mix(shares) * pixel).sum(0)).ravel())
    return Weighing(shares.astype(np.float32), variance.astype(np.float32))


def _log_variance(found: Array, errors: Array) -> Array:
    """By quantile regression, with a rounded corner."""
    wanted = 2 * np.log(errors / 1.96 + 1e-6)

    def loss(weights: Array) -> tuple[float, Array]:
        excess = 8 * (wanted - weights @ found)
        slope = found @ (0.05 - expit(excess)) * 8 / len(wanted)
        return float(np.mean(np.logaddexp(0, excess) - 0.05 * excess)), slope

    return np.asarray(minimize(loss, np.eye(CLUES)[0], jac=True, method="L-BFGS-B").x)
