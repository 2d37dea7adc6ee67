"""Why a file is refused."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

MAX_PIXELS = 1_000_000_000
MAX_STREAMED_PIXELS = 10**13
BILEVEL = "has 1 bit a pixel, so there is nothing to denoise; use a grey or colour original"
ANIMATION = "is an animation; save its frames as separate files or a TIFF stack"
CUT_SHORT = "it is cut short"
UNUSUAL_SAMPLES = "has complex or unusual samples; export it as integers or floats"


class Quoted(str):
    """A library's own words, which may repeat a file's metadata."""


class FileError(ValueError):
    """Why a file cannot be used, and the remedy: words to follow the file's name.

    Give any path, and anything `Quoted`, as an argument of its own: a report leaves out what is
    private about them.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


def check_size(pixels: int, limit: int = MAX_PIXELS) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    if pixels > limit:
        raise FileError(
            f"claims {pixels:,} pixels, over the limit of {limit:,}; split it into parts"
        )


def check_length(needed: int, present: int) -> None:
    """Decoders pad what is not there, or make room for it before they look."""
    if needed > present:
        raise EOFError(CUT_SHORT)


def words_of(error: Exception) -> str:
    """On one line, and without the traceback that pydicom adds."""
    return " ".join(str(error).partition("Traceback (most recent")[0].split())


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Turn whatever a decoder raises for a damaged file into one line."""
    try:
        yield
    except FileError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:  # The path is at fault, not the content.
            raise
        cause = Quoted(f" ({words_of(error) or CUT_SHORT})")
        raise FileError(f"cannot be read as {what}", cause, "; copy or export it again") from error


def require(library: str) -> None:
    if importlib.util.find_spec(library) is None:
        raise FileError(f"needs the {library} library; install it with: pip install {library}")
