"""BMP, through Pillow, which knows nothing of the ICC profile in a version 5 header."""

import struct
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from gpdenoise.io.document import Document, Format, palette_colour
from gpdenoise.io.errors import BILEVEL, FileError, check_length
from gpdenoise.io.image import picture
from gpdenoise.io.pillow import open_as, to_pillow

# Offsets in the file, and values, of BITMAPV5HEADER's fields.
_INFO, _DEPTH, _COLOUR_SPACE, _INTENT, _PROFILE = 14, 28, 70, 122, 126
_SIZE, _LONGEST_RUN = 34, 255
_V4_LENGTH, _V5_LENGTH = 108, 124
_EMBEDDED, _LINKED, _PERCEPTUAL = b"DEBM", b"KNIL", 4


def _read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(BMP)
    bmp = open_as(BmpImageFile, BytesIO(data))
    if bmp.mode == "1":
        raise FileError(BILEVEL)
    (tile,) = bmp.tile
    if tile.codec_name == "raw":
        check_length(tile.offset + bmp.height * tile.args[1], len(data))  # type: ignore[index, operator]
    else:  # Runs, of which the header gives the length.
        check_length(tile.offset + struct.unpack_from("<I", data, _SIZE)[0], len(data))
        check_length(bmp.width * bmp.height // _LONGEST_RUN, len(data))
    document.metadata.dpi = bmp.info.get("dpi")
    if data[_INFO] >= _V4_LENGTH:
        space = data[_COLOUR_SPACE : _COLOUR_SPACE + 4]
        if space == _EMBEDDED:
            start, length = struct.unpack_from("<II", data, _PROFILE)
            check_length(_INFO + start + length, len(data))
            document.metadata.icc = data[_INFO + start : _INFO + start + length]
        elif space == _LINKED or (not any(space) and any(data[_COLOUR_SPACE:_INTENT])):
            document.drop("the linked or calibrated colour space")
    if bmp.mode == "RGB" and data[_DEPTH] == 16:
        document.note("16-bit colour widened to 24 bits")
    samples = np.asarray(bmp.convert("RGB") if bmp.mode == "P" else bmp)
    if bmp.mode == "P" and palette_colour(document, samples) == "grey":
        samples = samples[..., 0]
    document.images = [picture(samples)]
    return document


def _write(path: Path, document: Document) -> None:
    (image,), metadata, stream = document.images, document.metadata, BytesIO()
    pillow = to_pillow(image)
    if pillow.mode == "LA":
        pillow = pillow.convert("RGBA")
    pillow.save(stream, "BMP", dpi=metadata.dpi or (0, 0))
    data = stream.getvalue()
    path.write_bytes(_with_profile(data, metadata.icc) if metadata.icc else data)


def _with_profile(data: bytes, icc: bytes) -> bytes:
    pixels_at, length = struct.unpack_from("<II", data, _INFO - 4)
    header = bytearray(data[: _INFO + length].ljust(_INFO + _V5_LENGTH, b"\0"))
    rest = data[_INFO + length :]
    end = len(header) + len(rest)
    struct.pack_into("<I4xII", header, 2, end + len(icc), pixels_at + end - len(data), _V5_LENGTH)
    struct.pack_into("4s", header, _COLOUR_SPACE, _EMBEDDED)
    struct.pack_into("<III", header, _INTENT, _PERCEPTUAL, end - _INFO, len(icc))
    return bytes(header) + rest + icc


BMP = Format(
    "BMP",
    (".bmp",),
    rb"BM.{12}.\0\0\0",
    _read,
    _write,
    types=("uint8",),
    colours=("grey", "RGB"),
    metadata=("icc", "dpi"),
)
