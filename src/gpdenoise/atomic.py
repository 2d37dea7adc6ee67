"""Write a file or a folder whole or not at all."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def written_whole(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden name near `path` to write to; it becomes `path` if the block succeeds."""
    # All attempts at one path share a folder, so that a success clears what a kill left.
    attempts = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
    own = attempts / secrets.token_hex(4)
    temporary, proof, old = own / f"new{path.suffix}", own / "proof", own / "old"
    try:
        try:
            attempts.mkdir(exist_ok=True)
            own.mkdir()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path.parent)) from error
        proof.touch()
        yield temporary
        if not temporary.is_dir():
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        # Without its proof, this attempt has been cleared by another that finished first.
        if not proof.exists() or (not overwrite and os.path.lexists(path)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        if temporary.is_dir() and os.path.lexists(path):
            path.rename(old)
        temporary.replace(path)
        for stale in attempts.glob("*/proof"):
            stale.unlink(missing_ok=True)
        shutil.rmtree(attempts, ignore_errors=True)
    finally:
        if os.path.lexists(old) and not os.path.lexists(path):
            old.rename(path)
        shutil.rmtree(own, ignore_errors=True)
        with suppress(OSError):
            attempts.rmdir()
