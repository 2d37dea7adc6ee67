"""Write a DNG."""

from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL.ExifTags import Base
from tifffile import DATATYPE, PHOTOMETRIC, TiffWriter

from gpdenoise.arrays import Array
from gpdenoise.io import tiff_tags
from gpdenoise.io.document import Document
from gpdenoise.io.image import Image
from gpdenoise.io.raw import tags
from gpdenoise.io.raw.image import Sensor
from gpdenoise.io.tiff_tags import Tag

_TOP = 2**16 - 1
# The noise that was removed from the shadows, in levels, beside which rounding is nothing.
_COARSE_ENOUGH = 8
_TILE = 256


def write(path: Path, document: Document) -> None:
    (image,) = document.images
    scale = finer_scale(image)
    if scale > 1:
        document.note(f"values and levels multiplied by {scale}, so that rounding loses nothing")
    frame, own = stored(image, scale, as_floats=image.type_name == "float32")
    tiff_tags.add_history(own, document)
    own += tiff_tags.exif_placeholders(document, bigtiff=False)
    side = min(_TILE, frame.shape[1] // 16 * 16)  # LibRaw misreads a tile wider than the frame.
    lossless = {"lossless": True, "predictor": 1, "bitspersample": 16}
    packed = {"compression": "jpeg", "compressionargs": lossless, "tile": (side, side)}
    is_packed = frame.dtype.kind == "u" and frame.shape[2:] in ((), (3,))
    encode(path, image, frame, own, **packed if is_packed else {})
    tiff_tags.append_exif(path, document)


def finer_scale(image: Image) -> int:
    """The power of two by which levels must grow to hold a result that is finer than they are."""
    sensor: Sensor = image.native
    is_mapped = Base.OpcodeList1 in sensor.tags  # Those steps are stated in the stored levels.
    if image.type_name == "float32" or sensor.frame.dtype.kind == "f" or is_mapped:
        return 1
    rows = slice(None, None, (len(image.pixels) // 64) | 1)
    new, old = image.pixels[rows].ravel(), sensor.frame[sensor.visible][rows].ravel()
    change = np.abs(new - old)
    if not change.any():
        return 1
    change, new = change[change > 0], new[change > 0]
    noise = 1.25 * change[new <= np.quantile(new, 0.1)].mean()
    room, scale = _TOP // max(sensor.white, int(sensor.frame.max())), 1
    while noise * scale < _COARSE_ENOUGH and 2 * scale <= room:
        scale *= 2
    return scale


def stored(image: Image, scale: int, *, as_floats: bool) -> tuple[Array, list[Tag]]:
    """The whole frame and its tags, with all levels multiplied by `scale`."""
    sensor: Sensor = image.native
    frame, own = sensor.frame.astype(np.float32), dict(sensor.tags)
    frame[sensor.visible] = image.pixels
    if as_floats:
        for code in map(int, (Base.DNGVersion, Base.DNGBackwardVersion)):
            version = max(own[code].value if code in own else b"", bytes([1, 4, 0, 0]))
            own[code] = Tag(code, DATATYPE.BYTE, 4, version)
        return frame, list(own.values())
    for code in own.keys() & tags.LEVELS if scale > 1 else ():
        kind = DATATYPE.LONG if own[code].type == DATATYPE.SHORT else DATATYPE(own[code].type)
        own[code] = tags.tag(code, kind, scale * tags.numbers(own[code]))
    frame *= scale
    return np.rint(frame, out=frame).clip(0, _TOP, out=frame).astype(np.uint16), list(own.values())


def encode(file: Path | IO[bytes], image: Image, frame: Array, own: list[Tag], **how: Any) -> None:
    own, resolution = tiff_tags.split_resolution(own)
    with TiffWriter(file, ome=False, shaped=False) as writer:
        writer.write(
            frame,
            photometric=PHOTOMETRIC.CFA if image.mosaic else PHOTOMETRIC.LINEAR_RAW,
            planarconfig="contig" if frame.ndim == 3 else None,
            extrasamples=False,
            software=False,
            subfiletype=0,
            extratags=own,
            **resolution | how,
        )
