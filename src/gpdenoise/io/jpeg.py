"""JPEG, through Pillow. Pixels stay as stored, so the EXIF orientation still applies."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from gpdenoise.io.document import Document, Format, leading_text
from gpdenoise.io.image import Image, picture
from gpdenoise.io.pillow import open_as, to_pillow
from gpdenoise.io.thumbnails import clean_exif, clean_photoshop, clean_xmp

_QUALITY = 95
_MAX_SEGMENT = 65533
_APP1, _APP13, _COMMENT = b"\xff\xe1", b"\xff\xed", b"\xff\xfe"
_EXIF, _XMP, _PHOTOSHOP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_JFIF_LENGTH = 14
_REWRITTEN = (b"JFIF", b"Adobe", b"ICC_PROFILE\0")


def _read(path: Path) -> Document:
    data = path.read_bytes()
    stream = BytesIO(data)
    jpeg = open_as(JpegImageFile, stream)
    document = Document(JPEG)
    _take_segments(jpeg, document)
    end = data.find(b"\xff\xd9", stream.tell())
    if end > 0 and data[end + 2 :].strip(b"\0\xff\r\n"):
        document.drop("what follows the picture (previews, gain maps or video)")
    samples = np.asarray(jpeg)
    cmyk = jpeg.mode == "CMYK"
    document.images = [Image(samples, "YXC", "CMYK", sample_axis=-1) if cmyk else picture(samples)]
    return document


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
    to_pillow(image).save(
        path,
        "JPEG",
        quality=_QUALITY,
        subsampling="4:4:4",
        dpi=dpi,
        icc_profile=metadata.icc,
        extra=b"".join(segments),
    )


JPEG = Format(
    "JPEG",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    rb"\xff\xd8\xff",
    _read,
    _write,
    leading_text,
    types=("uint8",),
    colours=("grey", "RGB", "CMYK"),
    has_alpha=False,
)
