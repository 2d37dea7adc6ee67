"""Training tiles, and the steps that are to be fitted on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from gpdenoise.arrays import Planes
from gpdenoise.steps import Observed, Step


@dataclass
class Sample:
    noisy: Observed
    truth: Planes
    estimates: list[Planes] = field(default_factory=list)


@runtime_checkable
class Plan(Protocol):
    """A step that has yet to be fitted."""

    def fit(self, samples: Sequence[Sample], seed: int) -> Step: ...
