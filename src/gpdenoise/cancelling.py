"""Let a long job end early, once its result is no longer wanted."""

from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

# What cancels the job that this thread is doing, if it is doing one.
cancellation: ContextVar[Event | None] = ContextVar("cancellation", default=None)


def stop_if_cancelled() -> None:
    """A long job calls this now and then, so that it ends soon after Ctrl-C or a failure."""
    if (cancelled := cancellation.get()) and cancelled.is_set():
        raise CancelledError
