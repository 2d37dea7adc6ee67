"""Find which pieces are related, and keep related ones apart.

If SNIS can draw a patch from the same person, page or slice as the tile that it denoises, the GP
learns to trust it far more than a new image deserves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.ndimage import gaussian_filter, maximum_filter

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.pieces import Piece

_LANDMARKS = 24  # in each piece
_REACH, _SPACING = 15, 3  # of a landmark's description, in pixels
# Correlations between landmarks.
_COPY = 0.94
_ALIKE = 0.45  # on average
_ALIKE_SHARE = 0.1  # of the examples, at most
_HELD_BACK_SHARE = 0.14
_SPOILT_SHARE = 0.4  # at most: held back, or related to what is


class Relatives(NamedTuple):
    """Symmetric matrices of flags, with a row and a column for each piece."""

    certain: Array  # of one example or group, or near-duplicates, even if shifted or relit
    possible: Array  # those, and without groups the few examples that look most alike


def relatives(pieces: Sequence[Piece], groups: Array | None) -> Relatives:
    """`groups` labels each example, if the user has said anything."""
    numbers = [piece.example for piece in pieces]
    examples, matches = np.unique(numbers, return_inverse=True)[1], _best_matches(pieces)
    labels = examples if groups is None else groups[numbers]
    overlapping = (np.quantile(matches, 0.75, axis=1) > _COPY) | np.eye(len(pieces), dtype=bool)

    def with_pieces(linked: Array) -> Array:
        """From a flag for each piece and example."""
        related = linked[:, examples] | (labels[:, None] == labels) | overlapping
        # If there is only one subject, its different parts have to stand in for others.
        return overlapping | overlapping.T if (related | related.T).all() else related | related.T

    by_example = _by_example(matches, examples)
    copies, likeness = np.median(by_example, axis=1) > _COPY, by_example.mean(axis=1)
    alike = likeness > np.quantile(likeness, 1 - _ALIKE_SHARE, axis=1)[:, None].clip(min=_ALIKE)
    return Relatives(with_pieces(copies), with_pieces(copies | (alike & (groups is None))))


def hold_back(related: Array, rng: Generator) -> tuple[Array, Array]:
    """The pieces to fit on and those to judge by, unrelated if there are enough."""
    held, spoilt = np.zeros((2, len(related)), bool)
    order = rng.permutation(len(related))
    while held.mean() < _HELD_BACK_SHARE:
        # The next piece is the one that takes the fewest others out of the fit.
        costs = np.where(held, np.inf, (related & ~spoilt).sum(axis=1))
        chosen = order[costs[order].argmin() if held.any() else 0]
        if held.any() and costs[chosen] and (spoilt | related[chosen]).mean() > _SPOILT_SHARE:
            break
        held[chosen] = True
        spoilt |= related[chosen]
    usable = next(flags for flags in (~spoilt, ~held, held) if flags.any())
    return np.flatnonzero(usable), np.flatnonzero(held)


def alike_in_turn(pieces: Sequence[Piece]) -> Array:
    """An order in which each example's pieces lie together, beside the examples most alike."""
    examples = np.unique([piece.example for piece in pieces], return_inverse=True)[1]
    if not examples.any():
        return np.arange(len(pieces))
    by_example = _by_example(_best_matches(pieces), examples).mean(axis=1)
    likeness = np.stack([by_example[examples == e].mean(0) for e in np.unique(examples)])
    distances = (2 - likeness - likeness.T)[np.triu_indices(len(likeness), 1)].clip(min=0)
    ranks = np.argsort(leaves_list(linkage(distances, "average")))
    return np.argsort(ranks[examples], kind="stable")


def _by_example(matches: Floats, examples: Array) -> Floats:
    return np.stack([matches[..., examples == e].max(-1) for e in np.unique(examples)], -1)


def _best_matches(pieces: Sequence[Piece]) -> Floats:
    """(piece, landmark, other piece): the best correlation with a landmark of the other piece."""
    landmarks = np.stack([_landmarks(piece.grey) for piece in pieces])
    everything = landmarks.transpose(1, 0, 2).reshape(-1, landmarks.shape[-1])
    shape = _LANDMARKS, _LANDMARKS, len(pieces)
    return np.stack([(own @ everything.T).reshape(shape).max(axis=1) for own in landmarks])


def _landmarks(plane: Array) -> Floats:
    """The surroundings of the strongest blobs, which move with the image, as unit vectors."""
    plane = ((plane - plane.mean()) / (plane.std() or 1)).astype(np.float32)
    detail = gaussian_filter(plane, 1.5) - gaussian_filter(plane, 4)
    strength = np.abs(detail)
    peaks = np.flatnonzero(strength == maximum_filter(strength, 7))
    strongest = np.resize(peaks[np.argsort(-strength.ravel()[peaks])], _LANDMARKS)
    windows = sliding_window_view(np.pad(detail, _REACH), (2 * _REACH + 1,) * 2)
    rows = windows[..., ::_SPACING, ::_SPACING][np.unravel_index(strongest, plane.shape)]
    rows = rows.reshape(_LANDMARKS, -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-9))
