"""Why a file failed, as a value: the next file still runs."""

import errno
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpdenoise.cli.console import say
from gpdenoise.cli.stopping import raise_if_asked
from gpdenoise.io.errors import FileError, Quoted, words_of

Words = tuple[str | Path, ...]
_REMEDIES = {
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "check the permissions"),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "check the free space"),
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.EISDIR), "check the path"),
    **dict.fromkeys((errno.EEXIST, errno.ELOOP, errno.EINVAL), "check the path"),
    errno.ENAMETOOLONG: "give a shorter name, or another with -o",
}


@dataclass(frozen=True)
class Failure:
    words: Words  # to follow the file's name

    def __str__(self) -> str:
        return "".join(map(str, self.words))

    @property
    def for_sharing(self) -> str:
        """Without folders, and without a library's own words."""
        kept = (word for word in self.words if not isinstance(word, Quoted))
        return "".join(word.name if isinstance(word, Path) else word for word in kept) or "failed"


def attempt[Value](path: Path, work: Callable[..., Value], *arguments: Any) -> Value | Failure:
    """What `work` gives for this file, or why it gives nothing."""
    try:
        return work(*arguments)
    except Exception as error:
        raise_if_asked()
        return Failure(explain(error, path))


def attempt_aloud[Value](
    path: Path, work: Callable[..., Value], *arguments: Any
) -> Value | Failure:
    """`attempt`, with one line on standard error for a failure."""
    if isinstance(result := attempt(path, work, *arguments), Failure):
        say(path, result)
    return result


def exit_status(results: Iterable[object]) -> int:
    return int(any(isinstance(result, Failure) for result in results))


def explain(error: Exception, path: Path) -> Words:
    if isinstance(error, FileError):
        return error.args
    if isinstance(error, MemoryError):
        return ("does not fit in memory; split it into parts",)
    if isinstance(error, OSError):
        is_elsewhere = error.filename and Path(error.filename) != path
        return (
            error.strerror or _own_or_quoted(error),
            Quoted(f" ({error.filename})" if is_elsewhere else ""),
            "; " + _REMEDIES.get(error.errno or 0, "check the disk and its free space"),
        )
    if isinstance(error, ValueError | TypeError):
        return (_own_or_quoted(error),)
    return (
        "unexpected failure",
        Quoted(f" ({type(error).__name__}: {words_of(error)})"),
        "; please report it",
    )


def _own_or_quoted(error: Exception) -> str:
    *_, (raiser, _line) = traceback.walk_tb(error.__traceback__)
    is_own = raiser.f_globals.get("__name__", "").startswith("gpdenoise.")
    return str(error) if is_own else Quoted(words_of(error))
