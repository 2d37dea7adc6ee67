"""What the user sees: lines, failures, progress and JSON."""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import click

from gpdenoise.api.progress_bar import terminal_bar
from gpdenoise.engine.progress import Progress

Record = dict[str, Any]


def printable(text: object) -> str:
    """Text on one line, with any control characters from a name or a file spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(path: object, text: str) -> None:
    """One line about a file, on standard error."""
    sys.stderr.write(printable(f"{path}: {text}") + "\n")  # One call, as threads share it.


@contextmanager
def recording_failure(path: Path, record: Record) -> Iterator[None]:
    """Turn any failure into `record["error"]`, so that the next file still runs."""
    try:
        yield
    except Exception as error:
        record["error"] = explain(error, path)


@contextmanager
def reporting_failure(path: Path, record: Record) -> Iterator[None]:
    """Record any failure, and say it in one line."""
    with recording_failure(path, record):
        yield
    if "error" in record:
        say(path, record["error"])


def explain(error: Exception, path: Path) -> str:
    if isinstance(error, MemoryError):
        return "does not fit in memory; split it into parts"
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        if error.filename and Path(error.filename) != path:
            cause += f" ({error.filename})"
        if isinstance(error, FileNotFoundError | NotADirectoryError | FileExistsError):
            return f"{cause}; check the path"
        return f"{cause}; check the permissions and the free space"
    if isinstance(error, ValueError | TypeError):
        return str(error)
    return f"unexpected {error!r}; please report it"


def exit_status(records: list[Record]) -> int:
    return int(any("error" in record for record in records))


def print_json(value: object) -> None:
    # JSON has no infinity or NaN, which Python's encoder writes regardless: they become null.
    strict = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    click.echo(json.dumps(strict, indent=2))


def progress_bar(label: object) -> AbstractContextManager[Progress]:
    return terminal_bar(printable(label))
