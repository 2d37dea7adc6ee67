"""Read a TIFF stack a few pages at a time."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io.errors import MAX_STREAMED_PIXELS, check_size
from gpdenoise.io.streams import Stored, read_raw
from gpdenoise.io.tiff_tags import GDAL_NODATA


def open_alone(path: Path) -> TiffFile:
    # These flags would have tifffile guess at pages from a few, or open neighbouring files.
    return TiffFile(path, is_uniform=False, is_mmstack=False, is_ndtiff=False)


def can_stream(series: TiffPageSeries) -> bool:
    """Whether this is a stack of plain pages, all present, that can be written in their order."""
    key = series.keyframe
    numbers = [page.index for page in series if page is not None]
    is_paged = len(numbers) * key.size == series.size and not key.parent.is_lsm
    return (
        series.size > key.size
        and (is_paged or series.dataoffset is not None)
        and all(first < second for first, second in pairwise(numbers))
        and not (key.extrasamples or key.is_volumetric or GDAL_NODATA in key.tags)
        and (key.photometric != PHOTOMETRIC.PALETTE or key.parent.is_imagej or key.parent.is_ome)
    )


def stored(series: TiffPageSeries, shape: tuple[int, ...]) -> Stored:
    key, tiff, dtype = series.keyframe, series.keyframe.parent, series.dtype
    check_size(key.imagelength * key.imagewidth)
    check_size(series.size, MAX_STREAMED_PIXELS)
    path, start = Path(tiff.filehandle.path).absolute(), series.dataoffset
    if start is None:
        offsets = np.reshape([page.offset for page in series if page], shape[: -key.ndim])
        return Stored(shape, dtype, partial(_read_pages, path, offsets))
    if start + math.prod(shape) * dtype.itemsize > tiff.filehandle.size:
        raise EOFError("it is cut short")
    on_disk = dtype.newbyteorder(tiff.byteorder)
    return Stored(shape, dtype, partial(read_raw, path, start, shape, on_disk, "C"))


def _read_pages(path: Path, offsets: Array, region: Region) -> Array:
    chosen, crop = offsets[region[: offsets.ndim]], region[offsets.ndim :]
    pages = []
    with open_alone(path) as tiff:
        for offset in chosen.flat:
            tiff.filehandle.seek(int(offset))
            pages.append(np.ascontiguousarray(TiffPage(tiff, 0).asarray(maxworkers=1)[crop]))
    return np.reshape(pages, chosen.shape + pages[0].shape)
