"""Refuse a TIFF that is cut short, which tifffile would pad, or read as fewer planes."""

import math
import struct

import numpy as np
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, TIFF, TiffFile, TiffPage, TiffPageSeries

from gpdenoise.io.errors import CUT_SHORT, check_length

_POINTERS = {Base.SubIFDs, IFD.Exif, IFD.GPSInfo, IFD.Interop}
_PLAUSIBLE_RATIO = 16  # Past this, a page has to show that it holds what it claims.


def check_directories(tiff: TiffFile) -> None:
    """Every directory, and every value that one points to, must lie inside the file."""
    form, file = tiff.tiff, tiff.filehandle
    if tiff.is_ndpi or (file.size >= 2**31 and not tiff.is_bigtiff and tiff.is_scanimage):
        return  # Their offsets overflow, and tifffile mends them.

    def read(offset: int, length: int) -> bytes:
        check_length(offset + length, file.size)
        file.seek(offset)
        return file.read(length)

    def word(data: bytes) -> int:
        return struct.unpack(form.offsetformat, data)[0]

    sizes = {kind: struct.calcsize(item) for kind, item in TIFF.DATA_FORMATS.items()}
    pending, seen = [(word(read(form.offsetsize, form.offsetsize)), True)], {0}
    while pending:
        offset, is_page = pending.pop()
        if offset in seen:
            continue
        seen.add(offset)
        (count,) = struct.unpack(form.tagnoformat, read(offset, form.tagnosize))
        entries = read(offset + form.tagnosize, count * form.tagsize)
        if is_page:
            link = offset + form.tagnosize + len(entries)
            pending.append((word(read(link, form.offsetsize)), True))
        for code, kind, items, value in struct.iter_unpack(form.tagheaderformat, entries):
            length = items * sizes.get(kind, 0)
            if length > form.offsetsize:
                check_length(word(value) + length, file.size)
            if code in _POINTERS and sizes.get(kind) in (4, 8):
                data = read(word(value), length) if length > form.offsetsize else value[:length]
                offsets = np.frombuffer(data, f"{tiff.byteorder}u{sizes[kind]}").tolist()
                pending += [(child, code == Base.SubIFDs) for child in offsets]


def check_pixels(series: TiffPageSeries) -> None:
    tiff = series.keyframe.parent
    pages = [page for page in series if page is not None]
    for page in pages:
        ends = np.add(page.dataoffsets, page.databytecounts, dtype=np.int64)
        check_length(ends.max(), tiff.filehandle.size)
    if series.dataoffset is not None:
        check_length(series.dataoffset + series.nbytes, tiff.filehandle.size)
    # With too few planes for ImageJ's description, tifffile takes the pages as they come.
    if series.kind == "generic" and (tiff.imagej_metadata or {}).get("images", 1) > len(tiff.pages):
        raise EOFError(CUT_SHORT)
    _check_first_segment(series.keyframe)


def _check_first_segment(key: TiffPage) -> None:
    check_length(math.prod(key.chunked), len(key.dataoffsets))
    if key.compression in TIFF.IMAGE_COMPRESSIONS or key.is_subsampled or key.dtype is None:
        return
    stored, samples = key.databytecounts[0], key.shaped[-1]
    rows = min(key.tilelength or key.rowsperstrip, key.imagelength)
    columns = min(key.tilewidth or key.imagewidth, key.imagewidth)
    needed = rows * columns * samples * int(np.min(key.bitspersample)) // 8
    if key.compression == COMPRESSION.NONE:
        check_length(needed if stored else 0, stored)  # GDAL leaves out empty segments.
    elif needed > _PLAUSIBLE_RATIO * stored > 0 and key.bitspersample != 1 and key.fillorder == 1:
        key.parent.filehandle.seek(key.dataoffsets[0])
        data = TIFF.DECOMPRESSORS[key.compression](key.parent.filehandle.read(stored))
        check_length(needed, memoryview(data).nbytes)
