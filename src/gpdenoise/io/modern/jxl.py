"""JPEG XL, through imagecodecs. Only a lossy file is written lossily."""

import math
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from gpdenoise.io.boxes import box, boxes
from gpdenoise.io.document import Document
from gpdenoise.io.errors import ANIMATION, FileError, check_size
from gpdenoise.io.extras import JXL
from gpdenoise.io.image import Image
from gpdenoise.io.modern import shared
from gpdenoise.io.modern.shared import Coding, comments, export

__all__ = ["comments", "export", "read", "write"]

_DISTANCE = 0.5  # half of what is called visually lossless
_CODES = ("primaries", "transfer", "whitepoint", "gamma")
_CODING = {b"JXL ", b"ftyp", b"jxll", b"jxlc", b"jxlp", b"jxli"}
_JPEG = b"jbrd"
_NAMES = {_JPEG: "the data that would restore the noisy JPEG", b"jhgm": "the gain map"}
_BARE = b"\xff\x0a"  # starts a file with no boxes
_CONTAINER = box(b"JXL ", b"\r\n\x87\n") + box(b"ftyp", b"jxl \0\0\0\0jxl ")
_LARGEST_BOX = 2**26  # bytes, once it is decompressed


def read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(JXL)
    found = {} if data.startswith(_BARE) else dict(map(_unpacked, boxes(data)))
    info = imagecodecs.jpegxl_info(data)
    if info["frames"] > 1:
        raise FileError(ANIMATION)
    check_size(math.prod(info["shape"][:2]))
    if info["extrachannels"] not in ((), (imagecodecs.JPEGXL.CHANNEL.ALPHA,)):
        raise FileError("has CMYK, depth or spot channels; export it as a TIFF")
    for kind in found.keys() - {*_CODING, b"Exif", b"xml "}:
        document.drop(_NAMES.get(kind, f"the {kind.decode('latin-1')!r} box"))
    exif = found.get(b"Exif", b"")
    exif = exif[4 + int.from_bytes(exif[:4]) :]  # It starts with the offset of its TIFF header.
    codes = {key: info[key] for key in _CODES if info[key] is not None}
    is_named = "transfer" in codes and not any(
        getattr(code, "name", "") in ("CUSTOM", "UNKNOWN") for code in codes.values()
    )
    icc = None if is_named else info["iccprofile"]
    document.metadata = shared.metadata_of(icc, exif or None, found.get(b"xml "), document)
    options = (codes if is_named else {}) | (
        {"distance": _DISTANCE} if info["xyb"] or _JPEG in found else {}
    )
    colours = (codes.get("primaries", 1), codes["transfer"]) if is_named else shared.SRGB
    samples = imagecodecs.jpegxl_decode(data, numthreads=0)
    coding = Coding(options, colours, info["iccprofile"])
    image = shared.image_of(samples, info["bitspersample"], coding)
    document.images = [replace(image, is_premultiplied=_is_premultiplied(image))]
    if "distance" in options:
        shared.remember(document, data, found.get(b"xml "))
    return document


def _unpacked(item: tuple[bytes, bytes]) -> tuple[bytes, bytes]:
    kind, content = item
    if kind != b"brob":
        return item
    return content[:4], bytes(imagecodecs.brotli_decode(content[4:], out=_LARGEST_BOX))


def _is_premultiplied(image: Image) -> bool:
    """The decoder does not say. But then colour shows through faint alpha, and never above it."""
    if image.alpha is None:
        return False
    white = image.white or 1
    is_faint = (image.alpha[..., 0] > 0) & (image.alpha[..., 0] < white / 2)
    colour, alpha = image.pixels[is_faint].astype(np.float32), image.alpha[is_faint]
    return bool(colour.any() and np.mean(colour > alpha + white / 50) < 0.01)


def write(path: Path, document: Document) -> None:
    if source := shared.unchanged(document):
        path.write_bytes(_with_metadata(source.data, {b"xml ": source.xmp}))
        if not source.data.startswith(_BARE) and _JPEG in dict(boxes(source.data)):
            document.drop(_NAMES[_JPEG])
        return
    (image,), metadata = document.images, shared.metadata_to_write(document)
    as_stored = replace(image, is_premultiplied=False)
    data = imagecodecs.jpegxl_encode(
        shared.upright(as_stored, document),
        photometric="rgb" if image.colour == "RGB" else "gray",
        extrasample="assocalpha" if image.is_premultiplied else None,
        bitspersample=image.bits,
        iccprofile=metadata.icc,
        usecontainer=True,
        numthreads=0,
        **image.native.options if image.native else {},
    )
    described = {b"Exif": metadata.exif and bytes(4) + metadata.exif, b"xml ": metadata.xmp}
    path.write_bytes(_with_metadata(bytes(data), described))


def _with_metadata(data: bytes, described: dict[bytes, bytes | None]) -> bytes:
    """These boxes replace any of their kinds. A JPEG can be restored only with its own XMP."""
    given = boxes(_CONTAINER + box(b"jxlc", data) if data.startswith(_BARE) else data)
    parts = [part for part in given if _unpacked(part)[0] not in (*described, _JPEG)]
    at = next(i for i, (kind, _) in enumerate(parts) if kind in (b"jxlc", b"jxlp"))
    parts[at:at] = [(kind, content) for kind, content in described.items() if content]
    return b"".join(box(*part) for part in parts)
