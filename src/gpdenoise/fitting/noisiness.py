"""Tell noisy examples from clean ones."""

from collections.abc import Sequence

import numpy as np

from gpdenoise.fitting.pieces import Piece, value_range
from gpdenoise.noise.correlated import Camera
from gpdenoise.noise.measure import measure
from gpdenoise.noise.models import NoiseModel

_SAMPLED = 9  # pieces
_SHARE_OF_GIVEN = 0.7
# Of the examples' range. What follows no simple law may be partly the subject's own texture.
_LAWFUL, _LAWLESS = 0.02, 0.033


def are_noisy(pieces: Sequence[Piece], given: NoiseModel | None) -> bool:
    """Whether most already have about the noise that was given, or else plain noise of any kind."""
    black, white = value_range(pieces)
    votes = []
    for piece in pieces[:: -(-len(pieces) // _SAMPLED)]:
        own = measure(piece.pixels, "auto").by_sample()
        least = (_LAWLESS if isinstance(own, Camera) else _LAWFUL) * (white - black)
        votes.append(_rms(own, piece) > (_SHARE_OF_GIVEN * _rms(given, piece) if given else least))
    return 2 * sum(votes) > len(votes)


def _rms(noise: NoiseModel, piece: Piece) -> float:
    return float(np.std(noise.draw(piece.pixels, 0) - piece.pixels))
