"""The `gpdenoise` command. Little is imported before `main`, which is where Ctrl-C is caught."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 50_000


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        from gpdenoise.cli.program import run

        return run(args)
    except KeyboardInterrupt:
        try:  # noqa: SIM105 (contextlib would be one more import)
            print("Interrupted.", file=sys.stderr)
        except OSError:  # The terminal has closed.
            pass
        return _INTERRUPTED


def tune_process() -> None:
    """Settings for a process that runs nothing but the command."""
    # Every call limits BLAS to one thread, so its pool would only cost time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, which Python would search often and again at exit.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # Once it has freed a block this large, glibc keeps a tile's temporary arrays for the next, and
    # does not return them to the system to fault them in again (mallopt(3), M_MMAP_THRESHOLD).
    bytes(31 << 20)
