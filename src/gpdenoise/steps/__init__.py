"""What a step is, and running steps on a tile. Each kind of step has a module here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gpdenoise.arrays import Array, Floats, Planes
from gpdenoise.cancelling import stop_if_cancelled
from gpdenoise.grain import OCTAVES
from gpdenoise.parts import part


class Photons(Protocol):
    """A tile with pure Poisson noise. Counts are (sample, y, x), padded like the planes."""

    @property
    def counts(self) -> Floats: ...

    def planes_of(self, mean_counts: Array) -> Planes:
        """The planes that a perfect denoiser would give, if these were the true mean counts."""

    def counts_of(self, planes: Planes) -> Floats:
        """The mean counts that an estimate stands for."""


class Observed(NamedTuple):
    """A noisy tile."""

    planes: Planes
    grain: Floats  # one row for each plane: see `gpdenoise.grain`
    # (planes + level) * sigma is in the image's own units, for estimates that depend on those.
    level: Array = np.zeros((1, 1, 1))
    sigma: float = 1.0
    photons: Photons | None = None

    @classmethod
    def white(cls, planes: Planes) -> Observed:
        return cls(planes, np.zeros((len(planes), len(OCTAVES)), np.float32))


class Step(Protocol):
    """Makes one more estimate of a tile. `earlier` holds those of the steps before it, in order.

    A step is a frozen dataclass of numbers, strings, arrays and other such dataclasses, which is
    what a model file can hold.
    """

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes: ...


def estimates(steps: Iterable[Step], noisy: Observed, given: Sequence[Planes] = ()) -> list[Planes]:
    """The given estimates, and then one more from each step."""
    made = list(given)
    for step in steps:
        stop_if_cancelled()
        made.append(step(noisy, made))
    return made


@part("average")
@dataclass(frozen=True)
class Average:
    """The plain mean of the last few estimates."""

    count: int

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        return np.mean(earlier[-self.count :], axis=0)
