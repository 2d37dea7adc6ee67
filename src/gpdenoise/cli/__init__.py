"""The `gpdenoise` command."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from gpdenoise.cli import commands, fit, noise

_SUBCOMMANDS = {
    "noise": noise.noise,
    "fit": fit.fit,
    "score": commands.score,
    "demo": commands.demo,
}
_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 50_000


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if args is None:
        tune_process()
    args = list(sys.argv[1:] if args is None else args) or ["--help"]
    name, command = "gpdenoise", commands.denoise
    # A click.Group cannot also take file names as its first argument.
    if args[0] in _SUBCOMMANDS:
        name, command = f"{name} {args[0]}", _SUBCOMMANDS[args[0]]
        del args[0]
    try:
        with warnings.catch_warnings(), _termination_as_ctrl_c():
            quieten_libraries()
            return command.main(args, name, standalone_mode=False)
    except click.UsageError as error:
        click.echo(f"{name}: {error.format_message().rstrip('.')}. See '{name} --help'.", err=True)
        return error.exit_code
    except click.Abort:
        click.echo("Interrupted.", err=True)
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


def quieten_libraries() -> None:
    """Readers warn of oddities in files that they decode correctly. Python's -W shows them."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        for library in ("imagecodecs", "nibabel.global", "pydicom", "tifffile"):
            logging.getLogger(library).setLevel(logging.CRITICAL)


@contextmanager
def _termination_as_ctrl_c() -> Iterator[None]:
    """A plain `kill`, or a job's time limit, then also removes the unfinished output."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
