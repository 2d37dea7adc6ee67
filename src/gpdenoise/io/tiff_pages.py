"""Which pages a TIFF stack has, and reading them a few at a time."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io import gdal
from gpdenoise.io.errors import MAX_STREAMED_PIXELS, check_size
from gpdenoise.io.ome_parts import Part
from gpdenoise.io.streams import Stored, read_raw

# These flags would have tifffile guess at pages from a few, or open neighbouring files.
_open = partial(TiffFile, is_uniform=False, is_mmstack=False, is_ndtiff=False)


def open_alone(path: Path, part: Part | None) -> TiffFile:
    """A file that gives its own pages and no others, under whatever name it has now."""
    return _open(path, omexml=part.own_planes() if part else None)


def present(series: TiffPageSeries) -> TiffPageSeries:
    """The series without the planes that its header promises and the file does not have."""
    key, pages = series.keyframe, list(series)
    held = np.array([page is not None for page in pages])
    if held.all():
        return series
    outer = series.shape[: -key.ndim]
    places = np.unravel_index(np.flatnonzero(held), outer)
    box = np.ravel_multi_index(np.ix_(*map(np.unique, places)), outer)
    axes = series.axes
    if box.size > 2 * held.sum():
        box, axes = np.flatnonzero(held), "I" + key.axes
    chosen = [pages[index] for index in box.flat]
    return TiffPageSeries(chosen, box.shape + key.shape, series.dtype, axes, kind=series.kind)


def can_stream(series: TiffPageSeries) -> bool:
    """Whether this is a stack of plain pages, all present, that can be written in their order."""
    key = series.keyframe
    numbers = [page.index for page in series if page is not None]
    is_paged = len(numbers) * key.size == series.size and not key.parent.is_lsm
    return (
        series.size > key.size
        and (is_paged or series.dataoffset is not None)
        and all(first < second for first, second in pairwise(numbers))
        and not (any(key.extrasamples) or key.is_volumetric)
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
    on_disk = dtype.newbyteorder(tiff.byteorder)
    return Stored(shape, dtype, partial(read_raw, path, start, shape, on_disk, "C"))


def _read_pages(path: Path, offsets: Array, region: Region) -> Array:
    chosen, crop = offsets[region[: offsets.ndim]], region[offsets.ndim :]
    pages = []
    with _open(path) as tiff:
        for offset in chosen.flat:
            tiff.filehandle.seek(int(offset))
            page = TiffPage(tiff, 0)
            gdal.fill_gaps(page)
            pages.append(np.ascontiguousarray(page.asarray(maxworkers=1)[crop]))
    return np.reshape(pages, chosen.shape + pages[0].shape)
