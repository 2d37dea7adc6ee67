"""JPEG, through Pillow. Pixels stay as stored, so the EXIF orientation still applies."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from gpdenoise.io.document import Document, Format
from gpdenoise.io.errors import CUT_SHORT, check_length
from gpdenoise.io.image import Image, picture
from gpdenoise.io.pillow import NOT_COMPRESSED_AGAIN, Coded, open_as, to_pillow
from gpdenoise.io.thumbnails import clean_exif, clean_photoshop, clean_xmp

_QUALITY = 95
_MAX_SEGMENT = 65533
_APP1, _APP13, _COMMENT = b"\xff\xe1", b"\xff\xed", b"\xff\xfe"
_EXIF, _XMP, _PHOTOSHOP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_START, _SCAN, _END, _ARITHMETIC = b"\xff\xd8", 0xDA, b"\xff\xd9", 0xCC
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JFIF_LENGTH = 14
_READ_AHEAD = 16  # bytes that the decoder wants beyond a scan
_PIXELS_PER_BYTE = 512  # Huffman's code spends a bit, at least, on each block of 64.
_REWRITTEN = (b"JFIF", b"Adobe", b"ICC_PROFILE\0")


def _read(path: Path) -> Document:
    data = path.read_bytes()
    stream = BytesIO(data)
    jpeg = open_as(JpegImageFile, stream)
    document = Document(JPEG)
    _take_segments(jpeg, document)
    if (end := data.find(_END, stream.tell())) < 0:
        raise EOFError(CUT_SHORT)
    if data[end + 2 :].strip(b"\0\xff\r\n"):
        document.drop("what follows the picture (previews, gain maps or video)")
    segments, scans = _split(data[: end + 2])
    if all(segment[1] != _ARITHMETIC for segment in segments):
        check_length(jpeg.width * jpeg.height // _PIXELS_PER_BYTE, len(scans))
        # libjpeg fills with grey whatever a scan lacks, if it meets the end marker.
        if scans.count(scans[:2]) == 1 and not jpeg.info.get("progressive"):
            jpeg = open_as(JpegImageFile, BytesIO(data[:end] + bytes(_READ_AHEAD)))
    samples = np.asarray(jpeg)
    cmyk = jpeg.mode == "CMYK"
    image = Image(samples, "YXC", "CMYK", sample_axis=-1) if cmyk else picture(samples)
    document.images = [replace(image, native=Coded(data[: end + 2], samples))]
    return document


def _split(data: bytes) -> tuple[list[bytes], bytes]:
    """The segments before the first scan, and the rest."""
    segments, start = [], len(_START)
    while (marker := _MARKER.search(data, start)) and marker[0][1] != _SCAN:
        start = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segments.append(data[marker.start() : start])
    return segments, data[marker.start() :] if marker else b""


def _with_metadata(data: bytes, metadata: bytes) -> bytes:
    """The same compressed picture, and what says how to show it, with other metadata."""
    (segments, scans), jfif, kept = _split(data), b"", []
    for segment in segments:
        body = segment[4:]
        if body.startswith(b"JFIF\0"):
            jfif = _segment(segment[:2], body[: _JFIF_LENGTH - 2] + bytes(2))  # no thumbnail
        elif segment[1] < 0xE0 or body.startswith(_REWRITTEN):
            kept.append(segment)
    return b"".join([_START, jfif, metadata, *kept, scans])


def _take_segments(jpeg: JpegImageFile, document: Document) -> None:
    metadata, photoshop = document.metadata, b""
    metadata.icc = jpeg.info.get("icc_profile")
    if jpeg.info.get("jfif_unit") in (1, 2):
        metadata.dpi = jpeg.info["dpi"]
    elif len(set(jpeg.info.get("jfif_density", ()))) > 1:
        document.drop("the pixel aspect ratio")
    if "exif" in jpeg.info:
        metadata.exif = clean_exif(jpeg.info["exif"], document)
    for marker, body in jpeg.applist:
        if marker == "COM":
            document.native.append(("the comment", _segment(_COMMENT, body)))
        elif body.startswith(_XMP):
            metadata.xmp = clean_xmp(body.removeprefix(_XMP), document)
        elif body.startswith(_PHOTOSHOP):
            photoshop += body.removeprefix(_PHOTOSHOP)
        elif body.startswith((b"JFIF", b"JFXX")) and len(body) > _JFIF_LENGTH:
            document.drop("the JFIF thumbnail")
        elif not body.startswith((_EXIF, *_REWRITTEN)):
            # Makers keep previews and offsets into the old file in their own segments.
            label = body[:40].partition(b"\0")[0].decode("ascii", "replace")
            document.drop(f"the {marker} segment {label!r}")
    photoshop, room = clean_photoshop(photoshop, document), _MAX_SEGMENT - len(_PHOTOSHOP)
    for start in range(0, len(photoshop), room):
        segment = _segment(_APP13, _PHOTOSHOP + photoshop[start : start + room])
        document.native.append(("the IPTC and Photoshop data", segment))


def _segment(marker: bytes, body: bytes) -> bytes:
    return marker + (len(body) + 2).to_bytes(2) + body


def _write(path: Path, document: Document) -> None:
    (image,), metadata = document.images, document.metadata
    segments = []
    for name, prefix, body in (("EXIF", _EXIF, metadata.exif), ("XMP", _XMP, metadata.xmp)):
        if body and len(prefix + body) > _MAX_SEGMENT:
            document.drop(f"the {name}, which is too long for JPEG")
        elif body:
            segments.append(_segment(_APP1, prefix + body))
    if document.history:
        segments.append(_segment(_COMMENT, str(document.history).encode()))
    segments += [segment for _, segment in document.native]
    dpi = metadata.dpi or (0, 0)
    if max(dpi) >= 2**16:
        document.drop("the resolution, which is too fine for JPEG")
        dpi = (0, 0)
    stream = BytesIO()
    to_pillow(image).save(
        stream,
        "JPEG",
        quality=_QUALITY,
        subsampling="4:4:4",
        dpi=dpi,
        icc_profile=metadata.icc,
        extra=b"".join(segments),
    )
    data = stream.getvalue()
    if image.native and image.native.serves(image, JpegImageFile, data):
        document.note(NOT_COMPRESSED_AGAIN)
        data = _with_metadata(image.native.data, b"".join(segments))
    path.write_bytes(data)


def _comments(path: Path) -> str:
    """The newest is written first, so that viewers which show the last one show the user's."""
    segments, _ = _split(path.read_bytes())
    return b"\n".join(part for part in segments[::-1] if part[:2] == _COMMENT).decode("latin-1")


JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    rb"\xff\xd8\xff",
    _read,
    _write,
    _comments,
    types=("uint8",),
    colours=("grey", "RGB", "CMYK"),
    has_alpha=False,
)
