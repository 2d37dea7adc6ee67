"""A file that is opened when it is first read, by whichever process holds it."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Opened:
    """`with opened() as file` lends a library's open file to one thread at a time."""

    def __init__(self, opener: Callable[[Path], Any], path: Path) -> None:
        self._opener, self._path = opener, path.absolute()
        self._file: Any = None
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Opened, (self._opener, self._path)

    @contextmanager
    def __call__(self) -> Iterator[Any]:
        with self._lock:
            if self._file is None:
                self._file = self._opener(self._path)
                weakref.finalize(self, self._file.close)
            yield self._file
