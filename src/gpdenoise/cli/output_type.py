"""The sample type of an output: float32 where rounding would erase the signal."""

import numpy as np

from gpdenoise import io
from gpdenoise.arrays import Array
from gpdenoise.io.image import bands

# Where nearly all values are below this, steps of one level are as coarse as the picture.
_FEW_LEVELS = 10


def may_erase(image: io.Image, asked: str | None) -> bool:
    """Whether the output is rounded, other than by an explicit choice between integer types."""
    from_float = image.pixels.dtype.kind == "f"
    return from_float and np.dtype(asked).kind != "f" if asked else not from_float


def output_type(
    image: io.Image, mean: Array, document: io.Document, asked: str | None
) -> str | None:
    """The type to store `mean` as, or None for the input's."""
    if not may_erase(image, asked):
        return asked
    slope = np.abs(image.rescale[0]).min() if image.rescale else 1
    mean, bright = np.ma.filled(mean, 0), 0
    for band in bands(mean):  # The first few settle it for any ordinary picture.
        bright += int(np.count_nonzero(np.abs(mean[band]) >= _FEW_LEVELS * slope))
        if bright > mean.size / 1000:
            return asked
    if not asked and not np.any(np.abs(mean / slope - np.rint(mean / slope)) > 0.25):
        return None
    cause = f"has values below {_FEW_LEVELS}, which rounding would erase"
    if asked:
        raise io.FileError(f"{cause}; scale them up first, or leave out --dtype")
    if document.format.types is not None and "float32" not in document.format.types:
        own = image.pixels.dtype.name
        raise io.FileError(f"{cause}; write to a .tif, or give --dtype {own} to round")
    document.note("written as float32, as rounding would erase so faint a signal")
    return "float32"
