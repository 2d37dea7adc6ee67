"""Cut an axis into spans that overlap, and fade from each into the next."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats


class Span(NamedTuple):
    number: int
    indices: range
    weights: Floats  # those of all the spans add up to one

    @property
    def where(self) -> slice:
        return slice(self.indices.start, self.indices.stop)

    @property
    def given(self) -> range:
        """The indices that have any weight."""
        first, last = np.flatnonzero(self.weights)[[0, -1]]
        return self.indices[first : last + 1]


def spans(
    length: int, longest: int, overlap: int, unit: int = 1, *, fades: bool = True
) -> list[Span]:
    """The fewest that will do, of nearly equal lengths. `unit` divides every length and start."""
    units, count = (length - overlap) // unit, max(-(-(length - overlap) // (longest - overlap)), 1)
    rise = (np.arange(overlap, dtype=np.float32) + 0.5) / max(overlap, 1)
    rise, made = rise if fades else rise.round(), []
    for number in range(count):
        start, stop = (i * units // count * unit for i in (number, number + 1))
        weights = np.ones(stop + overlap - start, np.float32)
        if number > 0:
            weights[:overlap] = rise
        if number < count - 1:
            weights[len(weights) - overlap :] = 1 - rise
        made.append(Span(number, range(start, stop + overlap), weights))
    return made
