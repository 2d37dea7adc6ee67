"""TIFF's tags: which are copied, and how they map to the metadata that formats share."""

import os
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import DATATYPE, PHOTOMETRIC, RESUNIT, TIFF, TiffFile, TiffPage, TiffTag

from gpdenoise.io.document import Document, Metadata
from gpdenoise.io.thumbnails import clean_photoshop, clean_xmp


class Tag(NamedTuple):
    """One of tifffile's `extratags`."""

    code: int | str
    type: int
    length: int
    value: Any
    first_page_only: bool = False


_RESOLUTION = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)
_DIRECTORIES = (IFD.Exif, IFD.GPSInfo)
# The TIFF tags that EXIF shares; text, but for the orientation.
_EXIF_FIELDS = {Base.ImageDescription, Base.Make, Base.Model, Base.Orientation, Base.Software}
_EXIF_FIELDS |= {Base.DateTime, Base.Artist, Base.Copyright}
_SHARED = {*_EXIF_FIELDS, *_RESOLUTION, Base.XMLPacket, Base.InterColorProfile}
# How the old pixels were coded: free space, fax, JPEG, YCbCr and LERC settings.
_CODING = {*TIFF.TAG_FILTERED, 288, 289, 292, 293, 347, *range(512, 533), 50674}
_ONCE = {Base.ImageDescription, TIFF.TAGS["IJMetadataByteCounts"], TIFF.TAGS["IJMetadata"]}
_LAYERS, _FIRST_PRIVATE = 37724, 32768
# The least and greatest sample, and the display palette: these hold for one sample type only.
TYPE_BOUND = {280, 281, 340, 341, Base.ColorMap}


def copy_tags(page: TiffPage, document: Document, *, standard_only: bool) -> list[Tag]:
    """A page's tags as stored, less those that belong to the old pixels.

    `standard_only` also leaves out the description and private tags, where they give a layout
    that the new file will not have.
    """
    copied = []
    for tag in page.tags:
        name = f"the {tag.name} tag"
        is_palette = tag.code == Base.ColorMap and page.photometric == PHOTOMETRIC.PALETTE
        if tag.code in _CODING or is_palette:
            if tag.code in _DIRECTORIES and page.index:
                document.drop("the EXIF of pages after the first")
            continue
        private = tag.code >= _FIRST_PRIVATE and tag.code not in _SHARED
        if (
            tag.code == _LAYERS
            or tag.dtype in (DATATYPE.IFD, DATATYPE.IFD8)
            or (standard_only and (private or tag.code == Base.ImageDescription))
        ):
            document.drop(name)
            continue
        copied.append(_copy(tag, document))
        # The description often gives a TIFF layout, which would be false in another format.
        only_tiff = tag.code not in _SHARED or tag.code == Base.ImageDescription
        if only_tiff and (name, None) not in document.native:
            document.native.append((name, None))
    return copied


def _copy(tag: TiffTag, document: Document) -> Tag:
    # `tag.value` is parsed, and for many tags cannot be packed again.
    file = tag.parent.filehandle
    file.seek(tag.valueoffset)
    raw, datatype = file.read(tag.valuebytecount), int(tag.dtype)
    if tag.code == Base.XMLPacket:
        raw, datatype = clean_xmp(raw, document), DATATYPE.BYTE
    elif tag.code == Base.ImageResources:
        raw = clean_photoshop(raw, document)
    value: Any = raw
    # Numbers go unpacked, as tifffile miscounts packed rationals.
    if datatype not in (DATATYPE.ASCII, DATATYPE.BYTE, DATATYPE.UNDEFINED):
        word = tag.parent.tiff.byteorder + TIFF.DATA_FORMATS[datatype][-1]
        value = np.frombuffer(raw, word).tolist()
    return Tag(tag.code, datatype, tag.count, value, tag.code in _ONCE)


def read_metadata(page: TiffPage, document: Document) -> Metadata:
    """The shared metadata, from the first page."""
    metadata = Metadata(icc=page.iccprofile)
    if Base.XMLPacket in page.tags:
        metadata.xmp = _copy(page.tags[Base.XMLPacket], document).value
    if page.resolutionunit != RESUNIT.NONE and Base.XResolution in page.tags:
        metadata.dpi = page.get_resolution(RESUNIT.INCH)
    source, exif = PIL.Image.Exif(), PIL.Image.Exif()
    source.endian, source.bigtiff = page.parent.byteorder, page.parent.is_bigtiff
    with Path(page.parent.filehandle.path).open("rb") as file:
        if any(code in page.tags for code in (*_EXIF_FIELDS, *_DIRECTORIES)):
            source.load_from_fp(file, page.offset)
        exif.update({code: source[code] for code in _EXIF_FIELDS if code in source})
        exif.pop(Base.ImageDescription, None)
        exif.update(_directories(source, document))
    metadata.exif = exif.tobytes().removeprefix(b"Exif\0\0") if exif else None
    return metadata


def _directories(exif: PIL.Image.Exif, document: Document) -> dict[int, dict[int, Any]]:
    """EXIF's camera and GPS directories, fit to be written at another offset."""
    directories = {int(code): dict(exif.get_ifd(code)) for code in _DIRECTORIES if code in exif}
    camera = directories.get(IFD.Exif, {})
    if IFD.Interop in camera:
        camera[IFD.Interop] = exif.get_ifd(IFD.Interop)
    if camera.pop(IFD.MakerNote, None):
        document.drop("the EXIF maker note")
    return directories


def _parse(blob: bytes | None) -> PIL.Image.Exif:
    exif = PIL.Image.Exif()
    exif.load(blob or b"")
    return exif


def tags_from_metadata(document: Document) -> list[Tag]:
    """The tags for an image that comes from another format."""
    metadata, exif, tags = document.metadata, _parse(document.metadata.exif), []
    if metadata.icc:
        tags.append(Tag(Base.InterColorProfile, DATATYPE.UNDEFINED, 0, metadata.icc))
    if metadata.xmp:
        tags.append(Tag(Base.XMLPacket, DATATYPE.BYTE, 0, metadata.xmp))
    if metadata.dpi:
        exif.update(zip(_RESOLUTION, (*metadata.dpi, RESUNIT.INCH), strict=True))
    for code, value in exif.items():
        if code in (Base.XResolution, Base.YResolution) and 0 < value < 2**32:
            denominator = int(min(10_000, (2**32 - 1) / value))
            tags.append(Tag(code, DATATYPE.RATIONAL, 1, [round(value * denominator), denominator]))
        elif code in (Base.Orientation, Base.ResolutionUnit):
            tags.append(Tag(code, DATATYPE.SHORT, 1, [value]))
        elif code in _EXIF_FIELDS and isinstance(value, str):
            # Pillow decodes EXIF text as Latin-1, so this restores the bytes.
            tags.append(Tag(code, DATATYPE.ASCII, 0, value.encode("latin-1"), True))
        elif code not in _CODING:
            document.drop(f"the EXIF field {TIFF.TAGS.get(code, str(code))}")
    return tags


def add_history(tags: list[Tag], document: Document) -> None:
    """Extend the first page's ImageHistory, which no reader takes for a layout."""
    if document.history:
        earlier = [tag for tag in tags if tag.code == Base.ImageHistory]
        lines = [bytes(tag.value).rstrip(b"\0") for tag in earlier]
        text = b"\n".join([*lines, str(document.history).encode()])
        tags[:] = [tag for tag in tags if tag not in earlier]
        tags.append(Tag(Base.ImageHistory, DATATYPE.ASCII, 0, text, True))


def read_history(path: Path) -> str:
    with TiffFile(path) as tiff:
        return str(tiff.pages.first.tags.valueof(Base.ImageHistory))


def split_resolution(tags: list[Tag]) -> tuple[list[Tag], dict[str, Any]]:
    """The other tags, and the resolution as arguments, since tifffile always writes its own."""
    x, y, unit = (next((t.value for t in tags if t.code == code), None) for code in _RESOLUTION)
    others = [tag for tag in tags if tag.code not in _RESOLUTION]
    if not (x and y and x[1] and y[1]):
        return others, {}
    return others, {"resolution": (x, y), "resolutionunit": unit[0] if unit else None}


def exif_placeholders(document: Document, *, bigtiff: bool) -> list[Tag]:
    """Pointers for `append_exif` to fill. tifffile lets these through by name, not by code."""
    pointer, exif = DATATYPE.LONG8 if bigtiff else DATATYPE.LONG, _parse(document.metadata.exif)
    # tifffile does not read a tag that points into the file's header.
    return [Tag(TIFF.TAGS[code], pointer, 1, 16, True) for code in _DIRECTORIES if code in exif]


def append_exif(path: Path, document: Document) -> None:
    """Add EXIF's directories to a finished file, as tifffile cannot write them."""
    for code, fields in _directories(_parse(document.metadata.exif), document).items():
        with TiffFile(path) as tiff:
            form, entry = tiff.tiff, tiff.pages.first.tags[code].offset
        with path.open("r+b") as file:
            directory = ImageFileDirectory_v2(file.read(2 * form.offsetsize), group=code)
            directory.update(fields)
            file.write(bytes(file.seek(0, os.SEEK_END) % 2))  # Directories start on even offsets.
            offset = file.tell()
            file.write(directory.tobytes(offset))
            # An entry ends with its value. TiffTag.overwrite may follow the pointer instead.
            file.seek(entry + form.tagsize - form.offsetsize)
            file.write(struct.pack(form.offsetformat, offset))
