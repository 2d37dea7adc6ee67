"""Clean noisy examples by their repeats: transduction over a whole collection.

Each patch becomes a weighted mean of the *noisy* patches, from any example, whose estimates explain
it. Unlike a mean of the estimates, that brings back what the base model smoothed away in them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats, Indices
from gpdenoise.engine.pipeline import solve_tile
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.bank import BankPlan
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.relatives import alike_in_turn
from gpdenoise.models.model import Model
from gpdenoise.patches.rows import Blend, bell, gather, grid
from gpdenoise.steps.snis.bank import OUT_OF_REACH, Bank, encode, padded, shortlist
from gpdenoise.steps.snis.weights import gaussian_costs, importance_weights, weighted_patches

_BATCH = 700_000  # pixels that are searched together. Among more, the search misses more repeats.
_PLAN = BankPlan(members=2 * _BATCH, cluster_members=2500, mirrors=False)
_ROUNDS, _STRIDE = 2, 3
_TEMPERATURE = 8.0  # on the likelihood, as the patches that are weighed are only estimates
_NOISE_WEIGHT, _MISMATCH_WEIGHT = 0.4, 0.3  # in the variance of a pooled patch


class _Start(NamedTuple):
    """What the base model makes of a piece. All but the first are of its luma, as (y, x)."""

    estimate: Piece
    variance: Array
    noisy: Array  # freed of any bias, such as clipping's
    noise_var: Array


def pooled(
    pieces: Sequence[Piece], base: Model, rng: Generator, workers: int | None, progress: Progress
) -> list[Piece]:
    """An estimate of each noisy piece."""
    starts = run_all(lambda piece: _start(piece, base), pieces, workers, progress)
    order = alike_in_turn([start.estimate for start in starts])
    count = min(round(sum(piece.area for piece in pieces) / _BATCH), len(pieces))
    batches = [[starts[i] for i in part] for part in np.array_split(order, count or 1)]
    jobs = list(zip(batches, rng.spawn(len(batches)), strict=True))
    done = [x for batch in run_all(lambda job: _pool(*job), jobs, workers, progress) for x in batch]
    return [done[place] for place in np.argsort(order)]


def _start(piece: Piece, base: Model) -> _Start:
    assert piece.noise
    frame, estimate, variance = solve_tile(base, piece.pixels, piece.noise.model, with_std=True)
    assert variance is not None
    cleaned = piece._replace(pixels=frame.mean(estimate))
    sigma = frame.std(np.ones_like(estimate), estimate).mean(0) / len(estimate) ** 0.5
    sigma = np.maximum(sigma, 1e-3 * sigma.max() or 1)
    removed, variance = (frame.cropped(x)[0] for x in (frame.noisy.planes - estimate, variance))
    return _Start(cleaned, variance, cleaned.grey + sigma * removed, sigma**2)


def _pool(starts: Sequence[_Start], rng: Generator) -> list[Piece]:
    """Each round's better estimates find truer repeats for the next."""
    pieces = [start.estimate for start in starts]
    tops = np.cumsum([0, *(len(start.noisy) for start in starts)])
    for _ in range(_ROUNDS if any(np.ptp(piece.grey) for piece in pieces) else 0):
        bank = _PLAN.fit(pieces, rng).bank
        white = bank.white - bank.black
        noisy = padded(_PLAN.mosaic([(start.noisy - bank.black) / white for start in starts])[0])
        pairs = zip(starts, tops, strict=False)
        pieces = [_repeats(start, top, bank, noisy) for start, top in pairs]
    return pieces


def _repeats(start: _Start, top: int, bank: Bank, noisy: Floats) -> Piece:
    """The new estimate of the piece that starts at this row of the bank's mosaic and of `noisy`."""
    size, shape, white = bank.size, start.noisy.shape, bank.white - bank.black
    corners = grid(shape, size, _STRIDE)
    ys, xs = np.divmod(corners, shape[1])
    places = ((ys + top) * noisy.shape[1] + xs).astype(np.int32)
    candidates, handicaps = _candidates(bank, places)
    noise_var = (start.noise_var[ys + size // 2, xs + size // 2] / white**2).astype(np.float32)
    costs = gaussian_costs(noisy, places, bank.pixels, candidates, size, bank.free_level)
    weights = importance_weights(costs / (_TEMPERATURE * noise_var[:, None]) + handicaps)
    patches, _ = weighted_patches(noisy, candidates, weights, size)
    like, _ = weighted_patches(bank.pixels, candidates, weights, size)
    mismatch = gather(bank.pixels, places, size)[:, : size**2] - like
    patches += bank.free_level * mismatch.mean(1, keepdims=True)
    # In units of the noise's variance, as the base model's is.
    doubt = _NOISE_WEIGHT * np.square(weights).sum(1)
    doubt += _MISMATCH_WEIGHT * np.square(mismatch).mean(1) / noise_var + 1e3 * handicaps.all(1)
    blends = [Blend(shape, bell(size, size / 3)) for _ in range(2)]
    for blend, rows in zip(blends, (patches, doubt[:, None].repeat(size**2, 1)), strict=True):
        blend.add(rows, corners, doubt**-2)
    luma, variance = (blend.mean() for blend in blends)
    change = luma * white + bank.black - start.estimate.grey
    share = start.variance**2 / (start.variance**2 + variance**2)
    return start.estimate._replace(pixels=start.estimate.pixels + share * change)


def _candidates(bank: Bank, places: Indices) -> tuple[Indices, Floats]:
    """The patches that are most like those at `places`, and their handicaps."""
    codes = encode(bank.pixels, places, bank.basis)
    labels = bank.assign(codes)
    order = np.argsort(labels, kind="stable")
    members = shortlist(bank.index, codes[order], labels[order])[0][np.argsort(order)]
    candidates, handicaps = bank.index.positions.take(members), bank.index.handicaps.take(members)
    handicaps[candidates == places[:, None]] = OUT_OF_REACH
    return candidates, handicaps
