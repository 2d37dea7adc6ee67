"""End a run in good order at Ctrl-C, `kill`, a closed terminal or a job's time limit."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGXCPU", "SIGBREAK")
STOPS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_RETRY_SECONDS = 0.05
_asked = threading.Event()


def raise_if_asked() -> None:
    """An import that is interrupted may raise some other error in place of the interruption."""
    if _asked.is_set():
        raise KeyboardInterrupt from None


def _interrupt(*_: object) -> None:
    _asked.set()
    raise KeyboardInterrupt


@contextmanager
def stops_as_ctrl_c() -> Iterator[None]:
    """Each stop raises KeyboardInterrupt, so that unfinished outputs are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    report = sys.unraisablehook

    def try_again(lost: Any) -> None:
        """Python prints and drops what is raised in a finaliser or in a callback from C."""
        if not issubclass(lost.exc_type, KeyboardInterrupt):
            return report(lost)
        threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()

    # Under nohup, or in a script's background job, a signal is meant to stay ignored.
    heeded = [stop for stop in STOPS if signal.getsignal(stop) != signal.SIG_IGN]
    previous = {stop: signal.signal(stop, _interrupt) for stop in heeded}
    sys.unraisablehook = try_again
    try:
        yield
    except Exception:
        raise_if_asked()
        raise
    finally:
        sys.unraisablehook = report
        for stop, handler in previous.items():
            signal.signal(stop, handler)
        _asked.clear()
