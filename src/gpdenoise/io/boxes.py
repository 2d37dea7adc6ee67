"""The boxes of ISO's media format, in which HEIC, AVIF, JPEG XL and Canon's CR3 are packed."""

import struct
from collections.abc import Iterator

from gpdenoise.io.errors import CUT_SHORT


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and content of each. A box that runs past the end is an error."""
    start = 0
    while start + 8 <= len(data):
        (length, kind), header = struct.unpack_from(">I4s", data, start), 8
        if length == 1:
            (length,), header = struct.unpack_from(">Q", data, start + 8), 16
        length = length or len(data) - start
        if length < header or start + length > len(data):
            if not kind.rstrip().isalnum():
                return  # It is no box: some phones append data of their own.
            raise EOFError(CUT_SHORT)
        yield kind, data[start + header : start + length]
        start += length


def box(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), kind) + content
