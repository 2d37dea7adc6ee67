"""What HEIC, AVIF and JPEG XL have in common."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from gpdenoise import io
from gpdenoise.arrays import Array
from gpdenoise.io.boxes import boxes
from gpdenoise.io.document import Document, Format, Metadata
from gpdenoise.io.image import Image, picture
from gpdenoise.io.thumbnails import clean_exif, clean_xmp
from gpdenoise.io.upright import turned, without_orientation
from gpdenoise.io.xmp import with_history

SRGB = (1, 13)
_UNSPECIFIED = 2
_P3, _DISPLAY_P3 = 11, 12  # JPEG XL has one code for both, and a white point apart
_BT709_CURVES = (6, 14, 15)  # other codes for the curve whose first code is 1


class Coding(NamedTuple):
    """How a picture was coded: an image's `native`."""

    options: dict[str, Any]
    """For the format's encoder."""
    colours: tuple[int, int] = SRGB
    """ITU-T H.273's codes for its primaries and its curve."""
    profile: bytes | None = None
    """An ICC profile that says the same, if the decoder gave one."""


def image_of(samples: Array, bits: int, coding: Coding) -> Image:
    is_odd = samples.dtype.kind == "u" and bits < 8 * samples.itemsize
    return replace(picture(samples), bits=bits if is_odd else None, native=coding)


def metadata_of(
    icc: bytes | None, exif: bytes | None, xmp: bytes | None, document: Document
) -> Metadata:
    """For pixels that are upright already: these formats keep the turn outside EXIF."""
    exif, xmp = exif and clean_exif(exif, document), xmp and clean_xmp(xmp, document)
    return without_orientation(Metadata(icc, exif, xmp))


def upright(image: Image, document: Document) -> Array:
    return np.ascontiguousarray(turned(image.interleaved(), document.metadata.orientation))


def metadata_to_write(document: Document) -> Metadata:
    """To go with the `upright` samples."""
    metadata = without_orientation(document.metadata)
    return replace(metadata, xmp=with_history(metadata.xmp, document.history) or None)


def at_most(samples: Array, image: Image, deepest: int, document: Document) -> tuple[Array, int]:
    """The samples and their bits, for a codec that takes 8, 10 or 12."""
    bits = image.bits or 8 * samples.itemsize
    if bits <= 12:
        return samples, bits
    document.note(f"written with {deepest} bits a sample")
    return np.rint(samples * np.float32((2**deepest - 1) / 65535)).astype(np.uint16), deepest


def export(document: Document, format: Format) -> Document:
    """Older formats know 8 and 16 bits, and colours only by an ICC profile."""
    images, metadata = list(document.images), replace(document.metadata)
    plain = replace(document, format=replace(document.format, export=None), metadata=metadata)
    for at, image in enumerate(images):
        if image.bits and image.type_name not in (format.types or ()):
            images[at] = image.holding(image.pixels, image.pixels.dtype.name)
            plain.note(f"{image.bits}-bit samples scaled to {8 * image.pixels.itemsize} bits")
    coding: Coding = images[0].native
    if not metadata.icc and not _is_srgb(coding.colours):
        metadata.icc = coding.profile or _profile(coding.colours, images[0])
        if not metadata.icc:
            plain.drop("the colour space, which no ICC profile could be made for")
    return io.convert(replace(plain, images=images), format)


def _is_srgb(colours: tuple[int, int]) -> bool:
    return all(code in (usual, _UNSPECIFIED) for code, usual in zip(colours, SRGB, strict=True))


def _profile(colours: tuple[int, int], image: Image) -> bytes | None:
    """JPEG XL's library makes a profile for the codes of any picture that it reads."""
    primaries, curve = (u if c == _UNSPECIFIED else c for c, u in zip(colours, SRGB, strict=True))
    with suppress(ValueError, imagecodecs.JpegxlError):
        dot = imagecodecs.jpegxl_encode(
            np.zeros((1, 1) if image.colour == "grey" else (1, 1, 3), np.uint8),
            primaries=_P3 if primaries == _DISPLAY_P3 else primaries,
            whitepoint="dci" if primaries == _P3 else "d65",
            transfer=1 if curve in _BT709_CURVES else curve,
        )
        return imagecodecs.jpegxl_info(dot)["iccprofile"]
    return None


def comments(path: Path) -> str:
    """The XMP lies in a box, uncompressed."""
    return b"".join(content for _, content in boxes(path.read_bytes())).decode("latin-1")
