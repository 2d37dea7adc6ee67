"""How work tells its caller how far it has got."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

Progress = Callable[[int, int], None]  # work done, and work in all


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
