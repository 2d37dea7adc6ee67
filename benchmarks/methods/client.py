"""Call a method that runs in a worker process."""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

import numpy as np

from ..locations import ROOT
from .catalogue import METHODS, VOLUME_METHODS
from .environments import install

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Worker:
    """A method as `function(image, sigma) -> image`. Calls from several threads take turns."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.name = name
        method = (METHODS | VOLUME_METHODS)[name]
        python = sys.executable if method.is_ours else install(method.environment)
        limit = 1 if method.serial else threads
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [python, "-m", f"{__package__}.server", name, str(threads)],
            cwd=ROOT,
            env=os.environ | dict.fromkeys(THREAD_LIMITS, str(limit)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def timed(self, image: np.ndarray, sigma: float) -> tuple[np.ndarray, float]:
        """The result, and the seconds it took, leaving out the transfer."""
        try:
            with self._lock:
                pickle.dump((np.asarray(image), float(sigma)), self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
        except BrokenPipeError, EOFError:
            self._process.wait()
            raise RuntimeError(f"{self.name} failed; its own error is above") from None

    def __call__(self, image: np.ndarray, sigma: float) -> np.ndarray:
        return self.timed(image, sigma)[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
