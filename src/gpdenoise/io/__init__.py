"""Image files: arrays, axes and metadata in, and the same out.

A format is one module that defines a `Format`, and an entry in `FORMATS`.
"""

from dataclasses import replace
from pathlib import Path

from gpdenoise.atomic import written_whole
from gpdenoise.io.document import CAMERA_RAW, Document, FileError, Format, Image, Metadata, picture
from gpdenoise.io.jpeg import JPEG
from gpdenoise.io.png import PNG
from gpdenoise.io.tiff import TIFF

__all__ = [
    "FORMATS",
    "FORMAT_NAMES",
    "JPEG",
    "PNG",
    "TIFF",
    "Document",
    "FileError",
    "Format",
    "Image",
    "Metadata",
    "check_type",
    "convert",
    "format_of",
    "picture",
    "read",
    "split_name",
    "write",
]

FORMATS = (PNG, JPEG, TIFF)
FORMAT_NAMES = ", ".join(format.name for format in FORMATS[:-1]) + f" or {FORMATS[-1].name}"

_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
_RAW_SUFFIXES = {".3fr", ".arw", ".cr2", ".cr3", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".orf"}
_RAW_SUFFIXES |= {".pef", ".raf", ".rw2", ".sr2", ".srw"}


def split_name(path: Path) -> tuple[str, str]:
    """A file's stem and suffix, where the likes of `.ome.tif` count as one suffix."""
    known = [suffix for suffix in _BY_SUFFIX if path.name.lower().endswith(suffix)]
    cut = len(path.name) - len(max(known, key=len, default=path.suffix))
    return path.name[:cut], path.name[cut:]


def format_of(path: Path) -> Format | None:
    """The format that a file's name stands for."""
    return _BY_SUFFIX.get(split_name(path)[1].lower())


def read(path: Path) -> Document:
    """Read a file in the format that its first bytes show, whatever its name."""
    with path.open("rb") as file:
        head = file.read(16)
    if path.suffix.lower() in _RAW_SUFFIXES:
        raise FileError(CAMERA_RAW)
    format = next((format for format in FORMATS if head.startswith(format.signatures)), None)
    if format is None:
        raise FileError(f"is not a {FORMAT_NAMES} image; convert it to one of those")
    try:
        return format.read(path)
    except (FileError, MemoryError):
        raise
    except Exception as error:  # Decoders have no common type for a damaged file.
        raise FileError(
            f"cannot be read as {format.name} ({error}); copy or export it again"
        ) from error


def convert(document: Document, format: Format) -> Document:
    """The document as `format` holds it. Losing pages, channels or transparency is refused."""
    if format is document.format:
        return document
    images = [replace(image, native=None) for image in document.images]
    converted = Document(format, images, document.metadata, notes=list(document.notes))
    for name, _ in document.native:
        converted.drop(name)
    if format.colours is None:
        return converted
    image = images[0]
    if len(images) > 1 or image.is_stack:
        raise FileError(f"has several planes and {format.name} holds one; write to a .tif")
    if image.colour not in format.colours:
        raise FileError(f"has channels that {format.name} cannot hold; write to a .tif")
    if image.alpha is not None and not format.has_alpha:
        if (image.alpha != image.white).any():
            raise FileError(f"has transparency and {format.name} has none; write to a .png or .tif")
        images[0] = replace(image, alpha=None)
        converted.drop("the alpha channel, which is opaque")
    return converted


def check_type(format: Format, type_name: str) -> None:
    """Refuse a sample type that `format` cannot hold."""
    if format.types is not None and type_name not in format.types:
        raise FileError(
            f"{format.name} cannot hold {type_name} values; write to a .tif, "
            f"or give --dtype {' or '.join(format.types)}"
        )


def write(path: Path, document: Document, *, overwrite: bool = False) -> None:
    """Write a file in the document's format, whole or not at all."""
    for image in document.images:
        check_type(document.format, image.type_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path, overwrite=overwrite) as temporary:
        document.format.write(temporary, document)
