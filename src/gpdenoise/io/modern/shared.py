"""What HEIC, AVIF and JPEG XL have in common."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

from gpdenoise import io
from gpdenoise.arrays import Array
from gpdenoise.io.document import Document, Format, Metadata
from gpdenoise.io.image import Image, bands, picture
from gpdenoise.io.pillow import NOT_COMPRESSED_AGAIN
from gpdenoise.io.thumbnails import clean_exif, clean_xmp
from gpdenoise.io.upright import turned, without_orientation
from gpdenoise.io.xmp import with_history

SRGB = (1, 13)
_UNSPECIFIED = 2
_P3, _DISPLAY_P3 = 11, 12  # JPEG XL has one code for both, and a white point apart
_BT709_CURVES = (6, 14, 15)  # other codes for the curve whose first code is 1
# In levels: the RMS and the largest change that any lossy encoding makes.
_MEAN_CHANGE, _MOST_CHANGE, _FLOAT_LEVEL = 0.4, 3, 2**-10


class Source(NamedTuple):
    """A lossy file, its own XMP, and the pixels that it decodes to."""

    data: bytes
    xmp: bytes | None
    pixels: list[Array]


class Coding(NamedTuple):
    """How a picture was coded: an image's `native`."""

    options: dict[str, Any]
    """For the format's encoder."""
    colours: tuple[int, int] = SRGB
    """ITU-T H.273's codes for its primaries and its curve."""
    profile: bytes | None = None
    """An ICC profile that says the same, if the decoder gave one."""
    source: Source | None = None


def image_of(samples: Array, bits: int, coding: Coding) -> Image:
    is_odd = samples.dtype.kind == "u" and bits < 8 * samples.itemsize
    return replace(picture(samples), bits=bits if is_odd else None, native=coding)


def remember(document: Document, data: bytes, xmp: bytes | None) -> None:
    first, source = document.images[0], Source(data, xmp, [i.pixels for i in document.images])
    document.images[0] = replace(first, native=first.native._replace(source=source))


def unchanged(document: Document) -> Source | None:
    """The lossy source, with the history, if compressing again would change more than we did."""
    coding: Coding | None = document.images[0].native
    if not coding or not (source := coding.source) or len(source.pixels) != len(document.images):
        return None
    pairs = zip(source.pixels, document.images, strict=True)
    if not all(_is_near(old, image.pixels) for old, image in pairs):
        return None
    document.notes[:] = [note for note in document.notes if not note.startswith("dropped")]
    document.note(NOT_COMPRESSED_AGAIN)
    return source._replace(xmp=with_history(source.xmp, document.history))


def _is_near(old: Array, new: Array) -> bool:
    if (old.dtype, old.shape) != (new.dtype, new.shape):
        return False
    level, total = _FLOAT_LEVEL if old.dtype.kind == "f" else 1, 0.0
    for band in bands(old):
        change = np.abs(old[band].astype(np.float32) - new[band]) / level
        total += float(np.square(change).sum())
        if not change.max() <= _MOST_CHANGE:
            return False
    return total <= _MEAN_CHANGE**2 * old.size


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
    return path.read_bytes().decode("latin-1")
