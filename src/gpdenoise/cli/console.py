"""What the user sees: lines, progress and JSON."""

import json
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

import click

from gpdenoise.api.progress_bar import terminal_bar
from gpdenoise.engine.progress import Progress

Record = dict[str, Any]  # as JSON shows it


def printable(text: object) -> str:
    """Text on one line, with any control characters from a name or a file spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(path: object, text: object) -> None:
    """One line about a file, on standard error."""
    with suppress(OSError):  # A log that is full, or gone, is no reason to lose the work.
        sys.stderr.write(printable(f"{path}: {text}") + "\n")  # One call, as threads share it.


def print_json(value: object) -> None:
    # JSON has no infinity or NaN, which Python's encoder writes regardless: they become null.
    strict = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    click.echo(json.dumps(strict, indent=2))


def progress_bar(label: object) -> AbstractContextManager[Progress]:
    return terminal_bar(printable(label))
