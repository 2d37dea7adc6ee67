"""Spread work over the cores, without oversubscribing them."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from gpdenoise.cancelling import cancellation, stop_if_cancelled
from gpdenoise.engine.progress import Effort, Progress, effort, unreported

REPORT_EVERY = 0.5  # seconds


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
    *,
    units: int = 1,
    most_at_once: int = sys.maxsize,
) -> list[Result]:
    """Each job's result. By default use all cores, but one in a worker process: it has siblings.

    A job that counts for several `units` of progress says how it is getting on with `advance`.
    """
    done: list[Result] = []
    total, efforts = units * len(jobs), [Effort() for _ in jobs]
    if cancellation.get():
        # The caller is a job, and holds a core. If every job waited for another, none would come.
        for job in jobs:
            done.append(work(job))
            progress(units * len(done), total)
        return done
    if workers is None:
        workers = 1 if multiprocessing.parent_process() else min(core_count(), most_at_once)
    cancelled = threading.Event()

    def on_a_core(job: Job, own: Effort) -> Result:
        cancellation.set(cancelled)
        effort.set(own)
        with _process.cores:
            stop_if_cancelled()
            _limit_blas()  # again, since some builds keep a limit for each thread
            return work(job)

    def report() -> None:
        waiting = efforts[len(done) :] if units > 1 else []
        progress(units * len(done) + sum(int((units - 1) * own.share) for own in waiting), total)

    # Even one worker is a thread of its own, which leaves the caller free to take Ctrl-C.
    pool = ThreadPoolExecutor(workers, "gpdenoise")
    with serial_blas():
        try:
            pairs = zip(jobs, efforts, strict=True)
            for future in [pool.submit(on_a_core, job, own) for job, own in pairs]:
                while units > 1 and not wait([future], REPORT_EVERY).done:
                    report()
                done.append(future.result())
                report()
            return done
        finally:
            cancelled.set()
            pool.shutdown(wait=False, cancel_futures=True)
