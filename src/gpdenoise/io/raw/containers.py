"""What LibRaw does not say of a raw file: whether it is whole, and its EXIF."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

import PIL.Image
import rawpy
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPages

from gpdenoise.io.boxes import boxes
from gpdenoise.io.document import Document
from gpdenoise.io.errors import FileError, check_length

_TIFF_HEADERS = {b"II": b"II*\0", b"MM": b"MM\0*"}
_CANON_FOLDERS = {b"CMT2": IFD.Exif, b"CMT4": IFD.GPSInfo}
_FIELDS = (Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist, Base.Copyright)
_FUJI_MOSAIC = 100  # where the header gives its offset and length


def as_tiff(data: bytes) -> bytes | None:
    """Most makers' files are TIFFs, some with a magic number of their own."""
    if data[:2] not in _TIFF_HEADERS or data[6:14] == b"HEAPCCDR":
        return None
    is_standard = data[2:4] in (b"*\0", b"\0*", b"+\0", b"\0+")
    return data if is_standard else _TIFF_HEADERS[data[:2]] + data[4:]


def pages_of(tiff: TiffFile) -> Iterator[TiffPage]:
    for page in (page.aspage() for page in tiff.pages):
        yield page
        if page.subifds:
            yield from (child.aspage() for child in TiffPages(page))


def check_whole(data: bytes) -> bool:
    """Refuse a file that is shorter than it says it is. False if it does not say."""
    ends = []
    if data[4:8] == b"ftyp":
        return bool(list(boxes(data)))
    if data.startswith(b"FUJIFILM"):
        ends.append(sum(struct.unpack_from(">2I", data, _FUJI_MOSAIC)))
    elif as_tiff(data) is data:
        # Makers bend TIFF's rules, and LibRaw knows how.
        with suppress(Exception), TiffFile(BytesIO(data)) as tiff:
            for page in pages_of(tiff):
                if page.tags.get(Base.StripByteCounts) or page.tags.get(Base.TileByteCounts):
                    pairs = zip(page.dataoffsets, page.databytecounts, strict=True)
                    ends += [start + length for start, length in pairs]
    check_length(max(ends, default=0), len(data))
    # What it lists may be previews alone.
    return max(ends, default=0) > 0.9 * len(data)


def dng_mosaic(tiff: TiffFile) -> TiffPage:
    """Its raw page, which must hold what it claims: LibRaw would make up the rest."""
    kinds = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    pages = [page for page in pages_of(tiff) if page.subfiletype == 0 and page.photometric in kinds]
    if not pages:
        raise FileError("has only a preview, and no raw data")
    page = max(pages, key=lambda page: page.size)
    check_length(math.prod(page.chunked), len(page.dataoffsets))
    # Lossless JPEG needs a bit for each sample.
    bits: dict[int, int] = {COMPRESSION.NONE: page.bitspersample, COMPRESSION.JPEG: 1}
    check_length(page.size * bits.get(page.compression, 0) // 8, sum(page.databytecounts))
    return page


def read_exif(data: bytes, raw: rawpy.RawPy, document: Document) -> PIL.Image.Exif:
    """The camera's fields and folders, completed by what LibRaw found in the maker's own."""
    first, folders = _stored_exif(data, raw)
    exif, camera = PIL.Image.Exif(), folders.setdefault(IFD.Exif, {})
    exif.update({code: first[code] for code in _FIELDS if isinstance(first.get(code), str)})
    if camera.pop(IFD.MakerNote, None) or b"CMT3" in data[: 2**16]:
        document.drop("the EXIF maker note")
    camera.pop(IFD.Interop, None)  # It names the colour space of the camera's JPEG.
    shot = raw.other
    found = {
        Base.ExposureTime: shot.shutter_speed,
        Base.FNumber: shot.aperture,
        Base.FocalLength: shot.focal_length,
        Base.ISOSpeedRatings: min(round(shot.iso_speed), 2**16 - 1),
        Base.LensModel: raw.lens.model,
    }
    camera |= {code: value for code, value in found.items() if value and code not in camera}
    exif.update({int(code): fields for code, fields in folders.items() if fields})
    return exif


def _stored_exif(data: bytes, raw: rawpy.RawPy) -> tuple[PIL.Image.Exif, dict[int, dict]]:
    if data[4:12] == b"ftypcrx ":
        # Each folder is a TIFF of its own, in a box inside Canon's, which starts with a UUID.
        parts = dict(
            boxes(next(c for k, c in boxes(dict(boxes(data))[b"moov"]) if k == b"uuid")[16:])
        )
        folders = {code: parts[name] for name, code in _CANON_FOLDERS.items() if name in parts}
        return _parsed(parts[b"CMT1"]), {code: dict(_parsed(f)) for code, f in folders.items()}
    first = _parsed(as_tiff(data) or _preview_exif(raw))
    return first, {code: dict(first.get_ifd(code)) for code in _CANON_FOLDERS.values()}


def _preview_exif(raw: rawpy.RawPy) -> bytes:
    """Fujifilm keeps it there. If a preview has none, LibRaw gives it what it knows."""
    with suppress(rawpy.LibRawNonFatalError):
        preview = raw.extract_thumb()
        if isinstance(preview.data, bytes):
            return b"".join(preview.data[: 2**17].split(b"Exif\0\0", 2)[1:][-1:])
    return b""


def _parsed(tiff: bytes) -> PIL.Image.Exif:
    exif = PIL.Image.Exif()
    if tiff:
        exif.load_from_fp(BytesIO(tiff))
    return exif
