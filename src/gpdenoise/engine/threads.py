"""Spread work over the cores, without oversubscribing them."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from gpdenoise.cancelling import cancellation, stop_if_cancelled
from gpdenoise.engine.progress import Progress, unreported


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _libraries(imported_modules: int) -> ThreadpoolController:
    """Finding the loaded BLAS libraries is slow, and only an import can change them."""
    return ThreadpoolController()


def _limit_blas() -> Any:
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


class _Process:
    """What all the calls in one process share."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.cores = threading.Semaphore(core_count())
        self._lock, self._calls, self._limits = threading.Lock(), 0, ExitStack()

    @contextmanager
    def serial_blas(self) -> Iterator[None]:
        """BLAS's thread count is global, so the last call out restores it."""
        with self._lock:
            if self._calls == 0:
                # threadpoolctl lets only the thread that set a limit lift it, and callers vary.
                keeper, limit = self._limits.enter_context(ThreadPoolExecutor(1)), ExitStack()
                self._limits.callback(keeper.submit, limit.close)
                keeper.submit(lambda: limit.enter_context(_limit_blas())).result()
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if self._calls == 0:
                    self._limits.close()


_process = _Process()
serial_blas = _process.serial_blas
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_process.reset)


def run_all[Job, Result](
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None,
    progress: Progress = unreported,
) -> list[Result]:
    """Each job's result. By default use all cores, but one in a worker process: it has siblings."""

    def collected(results: Iterable[Result]) -> list[Result]:
        done = []
        for result in results:
            done.append(result)
            progress(len(done), len(jobs))
        return done

    if cancellation.get():
        # The caller is a job, and holds a core. If every job waited for another, none would come.
        return collected(map(work, jobs))
    if workers is None:
        workers = 1 if multiprocessing.parent_process() else core_count()
    cancelled = threading.Event()

    def on_a_core(job: Job) -> Result:
        cancellation.set(cancelled)
        with _process.cores:
            stop_if_cancelled()
            _limit_blas()  # again, since some builds keep a limit for each thread
            return work(job)

    # Even one worker is a thread of its own, which leaves the caller free to take Ctrl-C.
    pool = ThreadPoolExecutor(workers, "gpdenoise")
    with serial_blas():
        try:
            return collected(pool.map(on_a_core, jobs))
        finally:
            cancelled.set()
            pool.shutdown(wait=False, cancel_futures=True)
