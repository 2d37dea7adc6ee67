"""WebP, through Pillow. Only a lossy file is written lossily."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL.WebPImagePlugin import WebPImageFile

from gpdenoise.io.document import Document, Format
from gpdenoise.io.errors import ANIMATION, FileError, check_length, check_size
from gpdenoise.io.image import picture
from gpdenoise.io.pillow import NOT_COMPRESSED_AGAIN, Coded, open_as, to_pillow
from gpdenoise.io.thumbnails import clean_exif, clean_xmp
from gpdenoise.io.xmp import with_history

_QUALITY = 95
_MAX_SIDE = 16383
_LOSSY = "VP8 "
_PIXELS = {_LOSSY, "VP8L", "VP8X", "ALPH"}


def _read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(WEBP)
    chunks, metadata = dict(_chunks(data)), document.metadata
    for kind, body in chunks.items():
        if kind == "VP8X":  # The decoder allocates this canvas as soon as it opens the file.
            width, height = (int.from_bytes(body[at : at + 3], "little") + 1 for at in (4, 7))
            check_size(width * height)
        elif kind == "ANIM":
            raise FileError(ANIMATION)
        elif kind == "ICCP":
            metadata.icc = body
        elif kind == "EXIF":
            metadata.exif = clean_exif(body, document)
        elif kind == "XMP ":
            metadata.xmp = clean_xmp(body, document)
        elif kind not in _PIXELS:
            document.drop(f"the {kind} chunk")
    samples = np.asarray(open_as(WebPImageFile, BytesIO(data)))
    image = picture(samples)
    coded = Coded(chunks[_LOSSY], image.pixels) if _LOSSY in chunks else None
    document.images = [replace(image, native=coded)]
    return document


def _chunks(data: bytes) -> Iterator[tuple[str, bytes]]:
    start, end = 12, 8 + int.from_bytes(data[4:8], "little")
    check_length(end, len(data))
    while start < end:
        kind, length = struct.unpack_from("<4sI", data, start)
        yield kind.decode("latin-1"), data[start + 8 : start + 8 + length]
        start += 8 + length + length % 2


def _write(path: Path, document: Document) -> None:
    (image,), metadata = document.images, document.metadata
    pillow, icc = to_pillow(image), metadata.icc
    if max(pillow.size) > _MAX_SIDE:
        raise FileError(f"is over WebP's {_MAX_SIDE} pixels a side; write to a .png or .tif")
    if image.colour == "grey" and icc:
        document.drop("the grey ICC profile, as WebP is always RGB")
        icc = None
    stream = BytesIO()
    pillow.save(
        stream,
        "WEBP",
        **{"quality": _QUALITY} if image.native else {"lossless": True},
        exact=True,
        icc_profile=icc,
        exif=metadata.exif or b"",
        xmp=with_history(metadata.xmp, document.history),
    )
    data = stream.getvalue()
    if image.native and image.native.serves(image, WebPImageFile, data):
        document.note(NOT_COMPRESSED_AGAIN)
        data = _joined(dict(_chunks(data)) | {_LOSSY: image.native.data})
    path.write_bytes(data)


def _joined(chunks: dict[str, bytes]) -> bytes:
    def chunk(kind: str, body: bytes) -> bytes:
        return struct.pack("<4sI", kind.encode(), len(body)) + body + bytes(len(body) % 2)

    return chunk("RIFF", b"WEBP" + b"".join(chunk(*item) for item in chunks.items()))


def _comments(path: Path) -> str:
    return dict(_chunks(path.read_bytes()))["XMP "].decode("latin-1")


WEBP = Format(
    "WebP",
    (".webp",),
    rb"RIFF....WEBP",
    _read,
    _write,
    _comments,
    types=("uint8",),
    colours=("grey", "RGB"),
    metadata=("icc", "exif", "xmp"),
)
