"""The progress bar of the library and of the command."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from gpdenoise.engine.progress import Progress, unreported


def reporting(progress: bool | Progress, label: str) -> AbstractContextManager[Progress]:
    """The caller's own function, a bar on standard error, or nothing."""
    if callable(progress):
        return nullcontext(progress)
    return _bar(label) if progress else nullcontext(unreported)


def terminal_bar(label: str) -> AbstractContextManager[Progress]:
    """A bar only if there may be a terminal: a script need not wait for rich to be imported."""
    is_forced = bool(os.environ.keys() & {"FORCE_COLOR", "TTY_COMPATIBLE"})
    return reporting(sys.stderr.isatty() or is_forced, label)


@contextmanager
def _bar(label: str) -> Iterator[Progress]:
    """It shows on a terminal or in a notebook, and then goes."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
