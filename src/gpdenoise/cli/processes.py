"""Spread many small files over processes: most of their time is Python's, which threads share.

This module imports little, so that a new process soon watches for the end of the run.
"""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from contextlib import closing, contextmanager
from multiprocessing.connection import wait
from typing import Any

from gpdenoise.cli.stopping import STOPS

Stage = Callable[[Any], Any]
_stages: list[Stage] = []
_finishing = threading.Lock()


@contextmanager
def in_processes(
    start: Stage, finish: Stage, items: Iterable[Any], count: int
) -> Iterator[Iterator[tuple[int, Future]]]:
    """Each item's index with the future of `finish(start(item))`, as that is done.

    When the block ends or this process dies, the others end at once, but never within `finish`.
    """
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    arguments = lifeline, pickle.dumps([start, finish])
    with ProcessPoolExecutor(count, context, _prepare, arguments) as pool, closing(held):
        with _stops_deferred():
            pending = {pool.submit(_call, item): index for index, item in enumerate(items)}
        yield ((pending.pop(future), future) for future in as_completed(list(pending)))


@contextmanager
def _stops_deferred() -> Iterator[None]:
    """Processes inherit this, so that Ctrl-C while they start prints no traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _prepare(lifeline: Any, stages: bytes) -> None:
    from gpdenoise.cli import tune_process
    from gpdenoise.cli.program import quieten_libraries

    def watch() -> None:
        wait([lifeline])
        with _finishing:
            os._exit(0)

    for stop in STOPS:
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    tune_process()
    _stages[:] = pickle.loads(stages)
    quieten_libraries()


def _call(item: Any) -> Any:
    start, finish = _stages
    started = start(item)
    with _finishing:
        return finish(started)
