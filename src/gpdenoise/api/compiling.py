"""Tell the user when a call is held up by compiling."""

import logging
from functools import cache

from numba.core import event


@cache
def _announce() -> None:
    logging.getLogger("gpdenoise").warning(
        "gpdenoise is compiling its kernels for this processor. That takes some seconds, and the "
        "result is kept for later runs if there is a folder to write to."
    )


class _CompileListener(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("gpdenoise."):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


def announce_compiling() -> None:
    event.register("numba:compile", _CompileListener())
