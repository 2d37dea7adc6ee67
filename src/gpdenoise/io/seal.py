"""A digest of a file that the file itself holds, so that a later run sees any change to it.

The file is written with `UNSEALED` in its history, and the digest then takes that place.
"""

import hashlib
import math
import os
from pathlib import Path
from typing import IO

from gpdenoise.io.document import Format, open_unzipped

_LETTERS = "abcdefghijklmnop"
_PIECE = 2**20
_READ_WHOLE = 2**28  # bytes. Of a larger stack, about so many are read, and all sizes.
_HEAD = 2**26  # Headers lie within this, and it is always read.
_CHECK = 4  # bytes after a seal that are left out too, as a PNG has its chunk's CRC there


def _spelled(digest: bytes) -> str:
    """Eight letters and their mirror images. Their sum is constant, so FITS's checksums hold."""
    digits = [byte % len(_LETTERS) for byte in digest[:8]]
    return "".join(_LETTERS[n] for n in [*digits, *(~digit for digit in digits)])


UNSEALED = _spelled(bytes(8))


def seal(path: Path, format: Format, *, is_zipped: bool) -> str:
    """Put the digest of a file or a store wherever it has `UNSEALED`, and give it."""
    digest, places = _scan(path, format, UNSEALED, is_zipped)
    for part, offset in places:
        with part.open("r+b") as file:
            file.seek(offset)
            file.write(digest.encode())
    if places and format.mend:
        format.mend(path)
    return digest


def is_unchanged(path: Path, format: Format, digest: str) -> bool:
    return _scan(path, format, digest, path.suffix.lower() == ".gz")[0] == digest


def _scan(
    path: Path, format: Format, own: str, is_zipped: bool
) -> tuple[str, list[tuple[Path, int]]]:
    """The digest of all but the seal, and the places of that."""
    is_store = path.is_dir()
    parts = sorted(filter(_is_content, path.rglob("*"))) if is_store else [path]
    sizes = [part.stat().st_size for part in parts]
    stride = math.ceil(sum(sizes) / _READ_WHOLE) if format.stream and not is_zipped else 1
    digest, places = hashlib.sha256(), []
    for index, (part, size) in enumerate(zip(parts, sizes, strict=True)):
        if is_store or stride > 1:
            digest.update(os.fsencode(f"{part.relative_to(path).as_posix()} {size}"))
        if not is_store or part.parent == path or index % stride == 0:
            with part.open("rb") if is_store else open_unzipped(part) as file:
                places += [(part, at) for at in _feed(digest, file, own.encode(), stride)]
    return _spelled(digest.digest()), places


def _is_content(part: Path) -> bool:
    """File managers leave hidden files of their own in a store."""
    return part.is_file() and (part.name.startswith(".z") or not part.name.startswith("."))


def _feed(digest: hashlib._Hash, file: IO[bytes], word: bytes, stride: int) -> list[int]:
    """Hash a file with zeros for `word`, and give its offsets."""
    data, places, span = bytearray(), [], len(word) + _CHECK
    while True:
        piece = file.read(_PIECE)
        data += piece
        settled = max(len(data) - span, 0) if piece else len(data)  # The rest may be half a word.
        while 0 <= (at := data.find(word)) < settled:
            places.append(file.tell() - len(data) + at)
            data[at : at + span] = bytes(len(data[at : at + span]))
        digest.update(data[:settled])
        del data[:settled]
        if not piece:
            return places
        if stride > 1 and file.tell() > _HEAD:
            file.seek((stride - 1) * _PIECE, os.SEEK_CUR)
