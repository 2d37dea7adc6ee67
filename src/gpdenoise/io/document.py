"""What a file holds, in terms that every format shares."""

import gzip
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import PIL.Image
from PIL.ExifTags import Base

from gpdenoise.arrays import Array
from gpdenoise.io.image import Colour, Image

GZIP = b"\x1f\x8b\x08"
_RECORD = re.compile(
    r"(gpdenoise \S+ model=[\w%=,:.~ -]*?) key=([0-9a-f]{12})(?: *sum=([a-p]{16}))?"
)


class History(NamedTuple):
    """What made an output, in ASCII that no format gives a meaning to."""

    settings: str
    """The version and settings, which are the same for a whole run."""
    key: str
    """Tells one input from another."""
    seal: str = ""
    """A digest of the output itself."""

    def __str__(self) -> str:
        return f"{self.settings} key={self.key}" + (self.seal and f" sum={self.seal}")

    @classmethod
    def last_in(cls, text: str) -> History | None:
        records = _RECORD.findall(text)
        return cls(*records[-1]) if records else None

    def is_of_same_work(self, other: History | None) -> bool:
        return other is not None and (self.settings, self.key) == (other.settings, other.key)


@dataclass
class Metadata:
    """What the picture formats share."""

    icc: bytes | None = None
    exif: bytes | None = None
    """A TIFF structure, without JPEG's "Exif" prefix. It holds the orientation."""
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None

    @property
    def orientation(self) -> int:
        """EXIF's code for the turn that sets the picture upright: 1 is none."""
        exif = PIL.Image.Exif()
        exif.load(self.exif or b"")
        code = exif.get(Base.Orientation)
        return code if isinstance(code, int) else 1


@dataclass
class Document:
    """A file's images and metadata."""

    format: Format
    images: list[Image] = field(default_factory=list)
    metadata: Metadata = field(default_factory=Metadata)
    native: list[tuple[str, Any]] = field(default_factory=list)
    """The name and content of each item that only `format` can hold."""
    notes: list[str] = field(default_factory=list)
    """What reading, converting and writing had to change or leave out."""
    history: History | None = None
    copied: list[Image] = field(default_factory=list)
    """Masks and the like, which `format` writes back as they are, and no other format can."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def drop(self, what: str) -> None:
        self.note(f"dropped {what}")


@dataclass(frozen=True)
class Format:
    """A file format: how to know it, what it can hold, and its reader and writer."""

    name: str
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression for the start of a file."""
    read: Callable[[Path], Document]
    write: Callable[[Path, Document], None]
    comments: Callable[[Path], str] | None = None
    """Text that includes a file's history, oldest first; None if the format has no field for it."""
    stream: Callable[[Path, float], Document] | None = None
    """Reads as `read` does, but leaves on disk the arrays that need more than so many bytes."""
    types: Collection[str] | None = None
    """None for any type, and empty for the source's alone."""
    colours: Collection[Colour] | None = None
    """The kinds of single picture that it holds; None for any array, stacks included."""
    has_alpha: bool = True
    has_series: bool = False
    metadata: Collection[str] = ("icc", "exif", "xmp", "dpi")
    """The fields of `Metadata` that it holds."""
    needs_source: bool = False
    """Whether it can be written only with the header of a file that was read."""
    has_blank: bool = False
    """Whether it can record, for an image from another format, the level of missing pixels."""
    mend: Callable[[Path], None] | None = None
    """Makes a checksum over the history true again, after the seal has been put in."""
    by_name: bool = False
    """Whether its suffix decides, as some files have no signature, or start as TIFF or DICOM do."""
    written_as: str | None = None
    """The suffix of its outputs, if it is only read."""
    export: Callable[[Document, Format], Document | None] | None = None
    """Its own way to make a document fit another format. None leaves that to `convert`."""
    select: Callable[[Path, float, Sequence[str]], Document] | None = None
    """Streams the datasets that match these patterns, in a format that holds all sorts."""


def leading_text(path: Path) -> str:
    """The start of a file, where the picture formats are given their history."""
    with path.open("rb") as file:
        return file.read(2**18).decode("latin-1")


def open_unzipped(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_zipped = file.read(len(GZIP)) == GZIP
    return cast(IO[bytes], gzip.open(path)) if is_zipped else path.open("rb")


def palette_colour(document: Document, colours: Array) -> Colour:
    """What a palette image of these (..., 3) colours becomes: denoising makes new colours."""
    # A palette's ICC profile is for RGB, and is not valid for grey.
    is_grey = not document.metadata.icc and (colours == colours[..., :1]).all()
    colour: Colour = "grey" if is_grey else "RGB"
    document.note(f"palette expanded to {colour}")
    return colour
