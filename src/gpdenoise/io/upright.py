"""Pictures that are turned upright, and metadata that no longer asks for the turn."""

import re
import struct
from dataclasses import replace

import numpy as np
from PIL.ExifTags import Base

from gpdenoise.arrays import Array
from gpdenoise.io.document import Metadata

_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)\d""")
# For each EXIF orientation, the stored axes that run backwards. From 5 on, they also swap.
_REVERSED = {2: (1,), 3: (0, 1), 4: (0,), 6: (0,), 7: (0, 1), 8: (1,)}


def turned(samples: Array, orientation: int) -> Array:
    """(y, x, ...) samples as a viewer shows them."""
    flipped = np.flip(samples, _REVERSED.get(orientation, ()))
    return flipped.swapaxes(0, 1) if 4 < orientation <= 8 else flipped


def without_orientation(metadata: Metadata) -> Metadata:
    """EXIF is changed where it lies, since maker notes hold absolute offsets."""
    xmp = metadata.xmp and _XMP_ORIENTATION.sub(rb"\g<1>1", metadata.xmp)
    if not metadata.exif or metadata.orientation == 1:
        return replace(metadata, xmp=xmp)
    exif, order = bytearray(metadata.exif), "<" if metadata.exif.startswith(b"II") else ">"
    (first,) = struct.unpack_from(f"{order}I", exif, 4)
    (count,) = struct.unpack_from(f"{order}H", exif, first)
    for entry in range(first + 2, first + 2 + 12 * count, 12):
        if struct.unpack_from(f"{order}H", exif, entry) == (Base.Orientation,):
            struct.pack_into(f"{order}HIHH", exif, entry + 2, 3, 1, 1, 0)  # one short
    return replace(metadata, exif=bytes(exif), xmp=xmp)
