"""The `gpdenoise` command."""

import logging
import sys
from collections.abc import Sequence

import click

from gpdenoise.cli import commands

_SUBCOMMANDS = {"score": commands.score, "demo": commands.demo}
_INTERRUPTED = 130


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    args = list(sys.argv[1:] if args is None else args) or ["--help"]
    name, command = "gpdenoise", commands.denoise
    # A click.Group cannot also take file names as its first argument.
    if args[0] in _SUBCOMMANDS:
        name, command = f"{name} {args[0]}", _SUBCOMMANDS[args[0]]
        del args[0]
    # libpng warns of its caller's handling of interlacing, on files that decode correctly.
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)
    try:
        return command.main(args, name, standalone_mode=False)
    except click.UsageError as error:
        click.echo(f"{name}: {error.format_message().rstrip('.')}. See '{name} --help'.", err=True)
        return error.exit_code
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
