"""Write a file or a folder whole or not at all."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def written_whole(path: Path, *, overwrite: bool, source: Path | None = None) -> Iterator[Path]:
    """Yield a hidden name near `path` to write to; it becomes `path` if the block succeeds.

    It takes the permissions of a file that it replaces, or else is as private as `source`.
    """
    # All attempts at one path share a folder, so that a success clears what a kill left.
    attempts = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.partial")
    own = attempts / secrets.token_hex(4)
    temporary, proof, old = own / "new" / path.name, own / "proof", own / "old"
    try:
        try:
            attempts.mkdir(exist_ok=True)
            own.mkdir(0o777 if os.name == "nt" else 0o700)  # Windows would pass that on.
            temporary.parent.mkdir()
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
        if path.exists():
            _take_permissions(temporary, path)
        elif source:
            keep_private(temporary, source)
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


def keep_private(path: Path, source: Path) -> None:
    """Close `path` to its group and to others, if they cannot read `source`."""
    with suppress(OSError):  # Some file systems have no permissions.
        mode = source.stat().st_mode
        closed = stat.S_IRWXG * (not mode & stat.S_IRGRP) | stat.S_IRWXO * (not mode & stat.S_IROTH)
        if closed:
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~closed)


def _take_permissions(new: Path, old: Path) -> None:
    status = old.stat()
    if new.is_dir() != old.is_dir():
        return keep_private(new, old)
    with suppress(OSError, AttributeError):  # Windows has no groups.
        os.chown(new, -1, status.st_gid)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(status.st_mode))
