"""Choose a command, run it, and turn what stops it into one line and an exit status."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import click

from gpdenoise.cli import commands, fit, noise, tune_process
from gpdenoise.cli.stopping import stops_as_ctrl_c

_SUBCOMMANDS = {
    "noise": noise.noise,
    "fit": fit.fit,
    "score": commands.score,
    "demo": commands.demo,
}


def run(args: Sequence[str] | None) -> int:
    """Without `args`, this is the whole program."""
    is_program = args is None
    # On Windows, click expands wildcards only in the arguments that it takes from sys.argv itself.
    words = sys.argv if args is None else ["", *args]
    words[1:] = words[1:] or ["--help"]
    name, command = "gpdenoise", commands.denoise
    # A click.Group cannot also take file names as its first argument.
    if words[1] in _SUBCOMMANDS:
        name, command = f"{name} {words[1]}", _SUBCOMMANDS[words.pop(1)]
    if is_program:
        tune_process()
    try:
        with warnings.catch_warnings(), stops_as_ctrl_c():
            quieten_libraries()
            status = command.main(None if is_program else words[1:], name, standalone_mode=False)
            sys.stdout.flush()
            return status
    except click.UsageError as error:
        click.echo(f"{name}: {error.format_message().rstrip('.')}. See '{name} --help'.", err=True)
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    except OSError as error:
        click.echo(f"{name}: {error.filename or 'standard output'}: {error.strerror}", err=True)
        if is_program:  # Python would try the unwritten text again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        if is_program:  # All that is left is to wait for threads, which needs no traceback.
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def quieten_libraries() -> None:
    """Readers warn of oddities in files that they decode correctly. Python's -W shows them."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        for library in ("imagecodecs", "nibabel.global", "pydicom", "tifffile"):
            logging.getLogger(library).setLevel(logging.CRITICAL)
