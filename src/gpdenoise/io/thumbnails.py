"""Take the small copies of the noisy picture out of metadata, and change nothing else."""

import re
import struct

import numpy as np
from PIL import ExifTags, Image

from gpdenoise.io.document import Document

_Tag = ExifTags.Base
_JPEG = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef].*?\xff\xd9", re.DOTALL)
_XMP_THUMBNAILS = re.compile(rb"<(\w+:Thumbnails)\b[^>]*(?<!/)>.*?</\1>", re.DOTALL)
_PHOTOSHOP_THUMBNAILS = (1033, 1036)


def clean_exif(exif: bytes, document: Document) -> bytes | None:
    """Blank the thumbnails where they lie, since maker notes hold absolute offsets."""
    exif = exif.removeprefix(b"Exif\0\0")
    cleaned = bytearray(exif)
    try:
        parsed = Image.Exif()
        parsed.load(exif)
        thumbnail = parsed.get_ifd(ExifTags.IFD.IFD1)
        # The thumbnail's directory hangs from a link that follows the first one's entries.
        (first,) = struct.unpack_from(f"{parsed.endian}I", exif, 4)
        (entries,) = struct.unpack_from(f"{parsed.endian}H", exif, first)
    except SyntaxError, struct.error:
        document.drop("damaged EXIF")
        return None
    spans = [match.span() for match in _JPEG.finditer(exif)]
    if thumbnail:
        link = first + 2 + 12 * entries
        spans.append((link, link + 4))
    for offsets, sizes in (
        (_Tag.JpegIFOffset, _Tag.JpegIFByteCount),
        (_Tag.StripOffsets, _Tag.StripByteCounts),
    ):
        starts, lengths = (np.ravel(thumbnail.get(tag, ())) for tag in (offsets, sizes))
        spans += [(start, start + length) for start, length in zip(starts, lengths, strict=False)]
    for start, stop in spans:
        cleaned[start:stop] = bytes(len(exif[start:stop]))
        document.drop("the EXIF thumbnail")
    return bytes(cleaned)


def clean_xmp(xmp: bytes, document: Document) -> bytes:
    xmp, found = _XMP_THUMBNAILS.subn(b"", xmp)
    if found:
        document.drop("the XMP thumbnail")
    return xmp


def clean_photoshop(resources: bytes, document: Document) -> bytes:
    """Filter Photoshop's resource blocks, which also hold IPTC captions and paths."""
    kept, start = [], 0
    while start + 12 <= len(resources):
        # A signature and a code, then a counted name and counted data, each padded to even.
        code, name_length = struct.unpack_from(">HB", resources, start + 4)
        size_at = start + 6 + (name_length + 2) // 2 * 2
        size = int.from_bytes(resources[size_at : size_at + 4])
        stop = size_at + 4 + size + size % 2
        if code in _PHOTOSHOP_THUMBNAILS:
            document.drop("the Photoshop thumbnail")
        else:
            kept.append(resources[start:stop])
        start = stop
    return b"".join(kept)
