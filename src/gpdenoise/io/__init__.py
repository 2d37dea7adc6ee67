"""Image files: arrays, axes and metadata in, and the same out.

A format is one module that defines a `Format`, and an entry in `registry.FORMATS`.
"""

import gzip
import hashlib
import math
import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpdenoise.atomic import written_whole
from gpdenoise.io import seal
from gpdenoise.io.document import Document, Format, History, Metadata, open_unzipped
from gpdenoise.io.errors import FileError, decoding, require
from gpdenoise.io.extras import DICOM, ZARR, dicom_volumes, is_zarr
from gpdenoise.io.image import UNSCALED, Image, picture
from gpdenoise.io.jpeg import JPEG
from gpdenoise.io.ome_parts import Part, part_of
from gpdenoise.io.png import PNG
from gpdenoise.io.registry import FORMATS
from gpdenoise.io.tiff import TIFF

__all__ = [
    "FORMATS",
    "FORMAT_NAMES",
    "JPEG",
    "PNG",
    "STREAM_ABOVE",
    "TIFF",
    "UNSCALED",
    "ZARR",
    "Document",
    "FileError",
    "Format",
    "History",
    "Image",
    "Metadata",
    "as_output",
    "check_type",
    "comments",
    "convert",
    "format_of",
    "history_of",
    "is_dicom",
    "is_intact",
    "is_zarr",
    "ome_part",
    "picture",
    "read",
    "remove",
    "require",
    "split_name",
    "volumes",
    "write",
]

FORMAT_NAMES = ", ".join(format.name for format in FORMATS[:-1]) + f" or {FORMATS[-1].name}"
STREAM_ABOVE = 2**28  # bytes of result

_LONGEST_NAME = 255  # bytes
_METADATA_NAMES = {"icc": "ICC profile", "exif": "EXIF", "xmp": "XMP", "dpi": "resolution"}
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
_SUFFIX = re.compile(f"(?:{'|'.join(map(re.escape, _BY_SUFFIX))})\\Z", re.IGNORECASE | re.ASCII)


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and suffix, where the likes of `.ome.tif` count as one suffix."""
    known = _SUFFIX.search(path.name)
    # DICOM files are often named by their UID.
    suffix = known[0] if known else "" if path.suffix[1:].isdigit() else path.suffix
    cut = len(path.name) - len(suffix)
    return path.name[:cut], path.name[cut:]


def format_of(path: Path) -> Format | None:
    """The format that a file's name stands for."""
    return _BY_SUFFIX.get(split_name(path)[1].lower())


def format_in(path: Path) -> Format | None:
    """The format that a file's first bytes show, whatever its name."""
    if is_zarr(path):
        return ZARR
    if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe would wait for ever.
        raise FileError("is not an ordinary file; save the image to one first")
    with open_unzipped(path) as file:
        head = file.read(352)
    found = next((f for f in FORMATS if re.match(f.signature, head, re.DOTALL)), None)
    named = format_of(path)
    return named if named and named.by_name and found in (None, TIFF, DICOM) else found


def as_output(path: Path) -> Path:
    """The same name, in the format that such a file is written as."""
    format = format_of(path)
    if format and format.written_as and not path.is_dir():
        return path.with_name(split_name(path)[0] + format.written_as)
    return path


def is_dicom(path: Path) -> bool:
    with suppress(Exception):  # Reading says what is wrong with a file.
        return path.is_file() and format_in(path) is DICOM
    return False


def ome_part(path: Path) -> Part | None:
    """None unless this is one of several files of an OME-TIFF."""
    with suppress(Exception):  # Reading says what is wrong with a file.
        part = part_of(path) if format_of(path) is TIFF and path.is_file() else None
        return part if part and part.others else None
    return None


def volumes(paths: Sequence[Path]) -> list[list[Path]]:
    """The files that are slices of a volume, by volume and in order of depth."""
    slices = list(filter(is_dicom, paths))
    with suppress(FileError):  # Without pydicom, reading names it for each file.
        return dicom_volumes(slices) if slices else []
    return []


def read(
    path: Path,
    *,
    stream: bool = False,
    stream_above: int | None = None,
    datasets: Sequence[str] = (),
) -> Document:
    """Read a file. With `stream`, large stacks stay on disk, in the formats that allow it."""
    with decoding("an image"):
        format = format_in(path)
    if format is None:
        raise FileError(f"is not a {FORMAT_NAMES} image; convert it to one of those")
    above = STREAM_ABOVE if stream_above is None else stream_above
    with decoding(format.name):
        if datasets and format.select:
            return format.select(path, above if stream else math.inf, datasets)
        if stream and format.stream:
            return format.stream(path, above)
        return format.read(path)


def comments(path: Path) -> str:
    """Text that includes whatever history `write` gave a file; empty if it cannot be read."""
    try:
        format = format_in(path)
        return format.comments(path) if format and format.comments else _sidecar(path).read_text()
    except Exception:  # Such a file is not a finished output.
        return ""


def history_of(path: Path) -> History | None:
    """The record of the last run that wrote a file."""
    return History.last_in(comments(path))


def is_intact(path: Path, history: History) -> bool:
    """Whether a file is as that run left it."""
    with suppress(Exception):
        if history.seal == seal.UNSEALED:  # Its format compresses the history.
            return bool(read(path, stream=True))
        format = format_in(path)
        return bool(format and seal.is_unchanged(path, format, history.seal))
    return False


def convert(document: Document, format: Format) -> Document:
    """The document as `format` holds it. Losing pages, channels or transparency is refused."""
    if format is document.format:
        return document
    if document.format.export and (exported := document.format.export(document, format)):
        return exported
    if format.needs_source:
        raise FileError(f"has no {format.name} header to write; write to a .tif")
    images = [image.portable() for image in document.images]
    converted = Document(format, images, replace(document.metadata), notes=list(document.notes))
    for name, _ in document.native:
        converted.drop(name)
    for name, words in _METADATA_NAMES.items():
        if name not in format.metadata and getattr(document.metadata, name):
            converted.drop(f"the {words}")
            setattr(converted.metadata, name, None)
    image = images[0]
    if image.peak:
        converted.drop(f"the white level of {image.peak}")
    if any(image.blank is not None for image in images) and not format.has_blank:
        converted.drop("the level that marks blank pixels")
    if image.is_inverted and not (format.colours or format is TIFF):
        converted.drop("the mark that low values show as white")
    if document.copied:
        raise FileError(f"has masks or 1-bit pages that {format.name} cannot hold; write to a .tif")
    if (len(images) > 1 and not format.has_series) or (format.colours and image.is_stack):
        raise FileError(f"has several planes and {format.name} holds one; write to a .tif")
    if format.colours and image.colour not in format.colours:
        raise FileError(f"has channels that {format.name} cannot hold; write to a .tif")
    if image.alpha is not None and not format.has_alpha:
        if (image.alpha != image.white).any():
            raise FileError(f"has transparency and {format.name} has none; write to a .png or .tif")
        images[0] = replace(image, alpha=None)
        converted.drop("the alpha channel, which is opaque")
    return converted


def check_type(format: Format, image: Image, dtype: str | None = None) -> None:
    """Refuse to store an image as `dtype`, or as its own type, if `format` cannot hold that."""
    if format.types is None:
        return
    types, name = format.types or [image.pixels.dtype.name], dtype or image.type_name
    if name not in types and (dtype or format.types):
        raise FileError(
            f"{format.name} cannot hold {name} values; write to a .tif, "
            f"or give --dtype {' or '.join(types)}"
        )


def write(
    path: Path, document: Document, *, overwrite: bool = False, source: Path | None = None
) -> None:
    """Write a file in the document's format, whole or not at all, and as private as `source`."""
    format, history = document.format, document.history
    for image in document.images:
        check_type(format, image)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path, overwrite=overwrite, source=source) as temporary:
        is_zipped = path.suffix.lower() == ".gz"
        plain = temporary.with_suffix("") if is_zipped else temporary
        history = history and history._replace(seal=seal.UNSEALED)
        format.write(plain, replace(document, history=history))
        history = history and history._replace(seal=seal.seal(plain, format, is_zipped=is_zipped))
        if is_zipped:
            with plain.open("rb") as file, gzip.GzipFile(temporary, "wb", 1, mtime=0) as zipped:
                shutil.copyfileobj(file, zipped)
    if history and format.comments is None:
        with written_whole(_sidecar(path), overwrite=True, source=path) as temporary:
            temporary.write_text(f"{history}\n")


def remove(path: Path) -> None:
    """Delete what `write` wrote."""
    if is_zarr(path) and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    _sidecar(path).unlink(missing_ok=True)


def _sidecar(path: Path) -> Path:
    """Where the history goes for a format that has no field for it."""
    name = os.fsencode(path.name)
    fits = len(name) + len("..history") <= _LONGEST_NAME
    return path.with_name(f".{path.name if fits else hashlib.sha256(name).hexdigest()}.history")
