"""AVIF. Its pixels go through imagecodecs, which has every depth, and Pillow reads the rest."""

import struct
from io import BytesIO
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile
from PIL.ExifTags import Base

from gpdenoise.arrays import Array
from gpdenoise.io.boxes import boxes
from gpdenoise.io.document import Document
from gpdenoise.io.errors import ANIMATION, FileError
from gpdenoise.io.extras import AVIF
from gpdenoise.io.modern import items, shared
from gpdenoise.io.modern.shared import Coding, comments, export
from gpdenoise.io.pillow import open_as
from gpdenoise.io.upright import turned

__all__ = ["comments", "export", "read", "write"]

_QUALITY, _LOSSLESS, _SPEED = 90, 100, 8
_MATRIX = imagecodecs.AVIF.MATRIX_COEFFICIENTS
_DROPPED = {
    b"clli": "the HDR light levels",
    b"mdcv": "the HDR light levels",
    b"tmap": "the gain map",
    b"thmb": "the thumbnails",
}


def read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(AVIF)
    meta = dict(boxes(data))[b"meta"]
    header = open_as(AvifImageFile, BytesIO(data))
    if header.is_animated:
        raise FileError(ANIMATION)
    for kind, words in _DROPPED.items():
        if kind in meta:
            document.drop(words)
    properties = items.properties(meta)
    if len(set(struct.unpack(">2I", properties.get(b"pasp", bytes(8))))) > 1:
        document.drop("the pixel aspect ratio")
    icc, exif, xmp = (header.info.get(key) for key in ("icc_profile", "exif", "xmp"))
    document.metadata = shared.metadata_of(icc, exif, xmp, document)
    info = imagecodecs.avif_info(data)
    samples = _cropped(imagecodecs.avif_decode(data, numthreads=0), properties)
    # Pillow puts the turn that the boxes give into the EXIF, in place of EXIF's own.
    samples = turned(samples, header.getexif().get(Base.Orientation, 1))
    options = {key: info[key] for key in ("pixelformat", "primaries", "transfer")}
    if info["matrix"] in (_MATRIX.IDENTITY, _MATRIX.YCGCO_RE, _MATRIX.YCGCO_RO):
        options["level"] = _LOSSLESS
    coding = Coding(options, (info["primaries"], info["transfer"]))
    document.images = [shared.image_of(samples, info["bitspersample"], coding)]
    if "level" not in options:
        shared.remember(document, data, xmp)
    return document


def _cropped(samples: Array, properties: dict[bytes, bytes]) -> Array:
    """The clean aperture is a size and the offset of its centre, all as fractions."""
    if b"clap" not in properties:
        return samples
    size, offset = np.divide(
        *np.reshape(struct.unpack(">8i", properties[b"clap"]), (4, 2)).T
    ).reshape(2, 2)
    start = (np.array(samples.shape[1::-1]) - size) / 2 + offset
    (left, top), (right, bottom) = np.rint([start, start + size]).astype(int).clip(0)
    return samples[top:bottom, left:right]


def write(path: Path, document: Document) -> None:
    if source := shared.unchanged(document):
        path.write_bytes(items.with_metadata(source.data, None, source.xmp))
        return
    (image,), metadata = document.images, shared.metadata_to_write(document)
    samples, bits = shared.at_most(shared.upright(image, document), image, 12, document)
    primaries, transfer = shared.SRGB
    defaults: dict[str, Any] = {"primaries": primaries, "transfer": transfer, "level": _QUALITY}
    data = imagecodecs.avif_encode(
        samples,
        speed=_SPEED,
        bitspersample=bits,
        iccprofile=metadata.icc,
        numthreads=0,
        **defaults | (image.native.options if image.native else {}),
    )
    path.write_bytes(items.with_metadata(bytes(data), metadata.exif, metadata.xmp))
