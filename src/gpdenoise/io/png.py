"""PNG. Pillow cuts 16-bit colour to 8, so imagecodecs codes the pixels, and chunks are copied."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from gpdenoise.io.document import Document, Format, palette_colour
from gpdenoise.io.errors import ANIMATION, BILEVEL, FileError, check_length, check_size
from gpdenoise.io.image import picture
from gpdenoise.io.thumbnails import clean_exif, clean_xmp

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = len(_SIGNATURE) + 25
_GREY, _PALETTE = 0, 3
_INCH = 0.0254
_BEST_RATIO = 1032  # of Deflate
_MAX_INFLATED = 2**26
_XMP = b"XML:com.adobe.xmp"
_HEX_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")
_TEXT = {"tEXt", "zTXt", "iTXt"}
_PIXELS = {"IHDR", "PLTE", "tRNS", "IDAT", "IEND"}
_COPIED = _TEXT | {"bKGD", "cHRM", "cICP", "cLLI", "gAMA", "mDCV", "sRGB"}
_COPIED |= {"oFFs", "pCAL", "pHYs", "sCAL", "sTER", "tIME"}


def _read(path: Path) -> Document:
    data = path.read_bytes()
    width, height, depth, colour_type = struct.unpack_from(">IIBB", data, 16)
    check_size(width * height)
    if depth == 1 and colour_type == _GREY:
        raise FileError(BILEVEL)
    check_length(width * height * depth // 8 // _BEST_RATIO, len(data))
    document = Document(PNG)
    for kind, body in _chunks(data):
        if kind == "acTL":
            raise FileError(ANIMATION)
        if kind not in _PIXELS:
            _take(kind, bytes(body), document)
    # The decoder expands palettes and low depths to 8 bits, and turns tRNS into alpha.
    samples = imagecodecs.png_decode(data)
    if colour_type == _PALETTE:
        if palette_colour(document, samples[..., :3]) == "grey":
            samples = samples[..., 2:] if samples.shape[2] == 4 else samples[..., 0]
    elif depth < 8:
        document.note(f"{depth}-bit grey widened to 8 bits")
    document.images = [replace(picture(samples), native=None if colour_type == _PALETTE else depth)]
    return document


def _chunks(data: bytes) -> Iterator[tuple[str, memoryview]]:
    start, kind = len(_SIGNATURE), b""
    while kind != b"IEND":
        check_length(start + 12, len(data))
        length, kind = struct.unpack_from(">I4s", data, start)
        yield kind.decode("ascii"), memoryview(data)[start + 8 : start + 8 + length]
        start += length + 12


def _take(kind: str, body: bytes, document: Document) -> None:
    """File one chunk as shared metadata, as PNG's own, or as dropped."""
    metadata = document.metadata
    keyword, _, rest = body.partition(b"\0")
    if kind == "iCCP":
        metadata.icc = _inflate(rest[1:])
    elif kind == "eXIf":
        metadata.exif = clean_exif(body, document)
    elif kind == "pHYs" and body[8] == 1:
        x, y = struct.unpack_from(">II", body)
        metadata.dpi = (x * _INCH, y * _INCH)
    elif kind in _TEXT and keyword == _XMP:
        metadata.xmp = clean_xmp(_text(kind, rest), document)
    elif kind in _TEXT and keyword in _HEX_EXIF:
        # ImageMagick's older form: a name, a length, then the bytes in hexadecimal.
        digits = b"".join(_text(kind, rest).split()[2:])
        metadata.exif = clean_exif(bytes.fromhex(digits.decode()), document)
    elif kind in _COPIED:
        name = f"the text {keyword.decode('latin-1')!r}" if kind in _TEXT else f"the {kind} chunk"
        document.native.append((name, (kind, body)))
    else:
        document.drop(f"the {kind} chunk")


def _text(kind: str, rest: bytes) -> bytes:
    """A text chunk's content, from what follows its keyword."""
    if kind == "iTXt":
        _language, _translated_keyword, text = rest[2:].split(b"\0", 2)
        return _inflate(text) if rest[0] else text
    return _inflate(rest[1:]) if kind == "zTXt" else rest


def _inflate(data: bytes) -> bytes:
    stream = zlib.decompressobj()
    inflated = stream.decompress(data, _MAX_INFLATED)
    if not stream.eof:
        raise ValueError("compressed metadata is cut short or too large")
    return inflated


def _write(path: Path, document: Document) -> None:
    (image,), metadata = document.images, document.metadata
    chunks = []
    if document.history:
        chunks.append(("tEXt", f"Comment\0{document.history}".encode()))
    if metadata.icc:
        chunks.append(("iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.exif:
        chunks.append(("eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append(("iTXt", _XMP + bytes(5) + metadata.xmp))
    if metadata.dpi:
        per_metre = np.rint(np.divide(metadata.dpi, _INCH)).clip(0, 2**31 - 1)
        chunks.append(("pHYs", per_metre.astype(">u4").tobytes() + b"\1"))
    for name, (kind, body) in document.native:
        # The background is a palette index, or a value at the source's depth.
        if kind == "bKGD" and image.native != 8 * image.pixels.itemsize:
            document.drop(name)
        else:
            chunks.append((kind, body))
    encoded = memoryview(imagecodecs.png_encode(image.interleaved()))
    with path.open("wb") as file:
        file.write(encoded[:_HEADER_END])
        for kind, body in chunks:
            tagged = kind.encode() + body
            file.write(len(body).to_bytes(4) + tagged + zlib.crc32(tagged).to_bytes(4))
        file.write(encoded[_HEADER_END:])


def _mend(path: Path) -> None:
    """The history is the first chunk after the header."""
    with path.open("r+b") as file:
        file.seek(_HEADER_END)
        check = zlib.crc32(file.read(4 + int.from_bytes(file.read(4))))
        file.write(check.to_bytes(4))


def _comments(path: Path) -> str:
    """The newest is written first, so that readers which keep the last one keep the user's."""
    texts = [body for kind, body in _chunks(path.read_bytes()) if kind == "tEXt"]
    return b"\n".join(texts[::-1]).decode("latin-1")


PNG = Format(
    "PNG",
    (".png",),
    _SIGNATURE,
    _read,
    _write,
    _comments,
    types=("uint8", "uint16"),
    colours=("grey", "RGB"),
    mend=_mend,
)
