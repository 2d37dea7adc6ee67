"""Find changes that are too small to lift an eigenvalue, yet plain where and when they happen.

A cell that fires once in a long film is one. Its trace joins the principal components.
"""

import numpy as np

from gpdenoise.arrays import Array, Floats
from gpdenoise.steps.series.frames import binned, box_sums, mixed
from gpdenoise.steps.series.traces import shrunk

_SIDES = (2, 4)  # pixels that are binned, before squares of 3 bins are summed
_DURATIONS = (3, 6, 12)  # frames
_PLAIN = 5.2  # standard deviations, in a window where nothing else changes
_MOST, _CANDIDATES = 12, 400


def with_bursts(changes: Floats, basis: Array) -> Array:
    """The orthonormal traces in the columns of `basis`, and one more for each burst."""
    count = len(changes)
    if count < 2 * _DURATIONS[0] + basis.shape[1]:
        return basis
    found = []
    for side in _SIDES:
        sums = box_sums(binned(changes, side)).reshape(count, -1)
        sums -= mixed(basis @ basis.T, sums)
        # The noise may have more power at this scale than its model has.
        found.append(sums / max(3.0, 1.25 * float(np.abs(sums[:, ::5]).mean())))
    traces = np.concatenate(found, axis=1)
    scores = _scores(traces)
    likeliest = np.argsort(scores)[-_CANDIDATES:]
    traces = traces[:, likeliest[scores[likeliest] > _threshold(count)]].astype(np.float64)
    for _ in range(min(_MOST, count // 3 - basis.shape[1])):
        if not traces.size or (scores := _scores(traces)).max() < _threshold(basis.shape[1]):
            break
        trace = shrunk(traces[:, [scores.argmax()]])
        trace -= trace.mean() + basis @ (basis.T @ trace)
        trace /= np.linalg.norm(trace)
        basis, traces = np.column_stack([basis, trace]), traces - trace @ (trace.T @ traces)
    return basis


def _threshold(found: int) -> float:
    """Lower as more is found, which keeps the share of false bursts (Benjamini and Hochberg)."""
    return float(np.sqrt(_PLAIN**2 - 2 * np.log1p(found)))


def _scores(traces: Array) -> Array:
    """For each column with unit noise, its greatest sum over a few frames, over its std."""
    sums, best = np.cumsum(traces, axis=0), np.zeros(traces.shape[1], traces.dtype)
    for length in (n for n in _DURATIONS if 2 * n <= len(traces)):
        best = np.maximum(best, np.abs(sums[length:] - sums[:-length]).max(0) / length**0.5)
    return best
