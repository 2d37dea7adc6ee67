"""PGM and PPM. Pillow cuts 16-bit colour to 8 and rescales other depths, so NumPy reads them."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpdenoise.io.document import Document, Format, leading_text
from gpdenoise.io.errors import BILEVEL, FileError, check_size
from gpdenoise.io.image import picture

_COMMENT = rb"#[^\r\n]*+"
_HEADER = re.compile(rb"P(\d)" + 3 * (rb"(?:\s|%s)++(\d+)" % _COMMENT) + rb"\s")
_BITMAPS, _PLAIN, _COLOURED = b"14", (2, 3), (3, 6)


def _read(path: Path) -> Document:
    data = path.read_bytes()
    if data[1] in _BITMAPS:
        raise FileError(BILEVEL)
    if not (header := _HEADER.match(data)):
        raise ValueError("its header is damaged")
    kind, width, height, peak = map(int, header.groups())
    check_size(width * height)
    if peak == 1:
        raise FileError(BILEVEL)
    if not 0 < peak < 2**16:
        raise ValueError(f"its maximum is {peak}")
    shape = (height, width, 3) if kind in _COLOURED else (height, width)
    document, dtype = Document(PNM), np.min_scalar_type(peak)
    document.native = [("the comment", line) for line in re.findall(_COMMENT, header[0])]
    if kind in _PLAIN:
        document.note("plain text written as binary")
        samples = np.array(re.sub(_COMMENT, b"", data[header.end() :]).split(), dtype)
    else:
        samples = np.frombuffer(data, dtype.newbyteorder(">"), math.prod(shape), header.end())
        if data[header.end() + samples.nbytes :].strip():
            raise FileError("holds several images; split it, or save it as a TIFF stack")
    image = picture(samples.astype(dtype).reshape(shape))
    document.images = [image if peak == image.white else replace(image, peak=peak)]
    return document


def _write(path: Path, document: Document) -> None:
    (image,) = document.images
    samples = image.interleaved()
    lines = [b"P6" if image.colour == "RGB" else b"P5"]
    lines += [comment for _, comment in document.native]
    if document.history:
        lines.append(f"# {document.history}".encode())
    lines.append(f"{samples.shape[1]} {samples.shape[0]}\n{image.white}".encode())
    path.write_bytes(
        b"\n".join([*lines, samples.astype(samples.dtype.newbyteorder(">")).tobytes()])
    )


PNM = Format(
    "PNM",
    (".pgm", ".ppm", ".pnm", ".pbm"),
    rb"P[1-6][\s#]",
    _read,
    _write,
    leading_text,
    types=("uint8", "uint16"),
    colours=("grey", "RGB"),
    has_alpha=False,
    metadata=(),
)
