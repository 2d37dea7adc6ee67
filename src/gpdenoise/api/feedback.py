"""Tell the user why a call is taking its time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from numba.core import event

from gpdenoise.engine.threads import Progress


@cache
def _announce_compiling() -> None:
    logging.getLogger("gpdenoise").warning(
        "gpdenoise is compiling its kernels for this processor. That takes some seconds, and the "
        "result is kept for later runs if there is a folder to write to."
    )


class _CompileListener(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("gpdenoise."):
            _announce_compiling()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())


@contextmanager
def reporting(progress: bool | Progress, label: str) -> Iterator[Progress | None]:
    """The caller's own function, a bar on standard error, or nothing."""
    if callable(progress) or not progress:
        yield progress or None
        return
    from rich import console
    from rich import progress as bars

    with bars.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
