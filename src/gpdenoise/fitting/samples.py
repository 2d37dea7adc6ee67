"""Training tiles, and running the steps fitted so far over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from gpdenoise.arrays import Planes
from gpdenoise.engine.threads import run_all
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


def advance(samples: Sequence[Sample], step: Step, workers: int | None) -> None:
    """Add the step's estimate to each sample."""
    run_all(lambda s: s.estimates.append(step(s.noisy, s.estimates)), samples, workers)
