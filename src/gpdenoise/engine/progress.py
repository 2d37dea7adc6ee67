"""How work tells its caller how far it has got."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import accumulate

Progress = Callable[[int, int], None]  # work done, and work in all


@dataclass
class Effort:
    """How much a long job has done, where 1 is what such a job usually needs."""

    spent: float = 0

    @property
    def share(self) -> float:
        return 1 - math.exp(-self.spent)


effort: ContextVar[Effort | None] = ContextVar("effort", default=None)  # of this thread's job


def advance(amount: float) -> None:
    if own := effort.get():
        own.spent += amount


def unreported(done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


def share_of(progress: Progress, before: int, size: int, whole: int) -> Progress:
    """The callback for one part of a job, which has `size` units of work after `before` others."""
    return lambda done, total: progress(before + size * done // total, whole)


def shares(progress: Progress, sizes: Sequence[int]) -> Iterator[Progress]:
    """The callback for each part of a job, whose parts have these sizes and are done in order."""
    whole = sum(sizes)
    for size, after in zip(sizes, accumulate(sizes), strict=True):
        yield share_of(progress, after - size, size, whole)
