"""What a file holds, in terms that every format shares."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

MAX_PIXELS = 1_000_000_000
BILEVEL = "has 1 bit a pixel, so there is nothing to denoise; use a grey or colour original"
CAMERA_RAW = "is a camera raw file; export it as a 16-bit TIFF from a raw converter"

Colour = Literal["grey", "RGB", "CMYK"]


class FileError(ValueError):
    """Why a file cannot be used, and the remedy: words to follow the file's name."""


@dataclass(frozen=True)
class Image:
    """One array of a file: a picture or a stack."""

    pixels: NDArray[Any]
    """The values to denoise, without alpha."""
    axes: str
    """The library's letter for each axis of `pixels`."""
    colour: Colour | None
    """None if only the source's format can say what the samples mean."""
    alpha: NDArray[Any] | None = None
    sample_axis: int | None = None
    """The axis along which a pixel's samples and alpha lie, if it has more than one."""
    bits: int | None = None
    """Bits a sample, where they are fewer than the type's."""
    blank: float | None = None
    """The value that marks a missing pixel."""
    native: Any = None
    """How the source's format stored the array."""

    @property
    def type_name(self) -> str:
        return f"uint{self.bits}" if self.bits else self.pixels.dtype.name

    @property
    def white(self) -> int | None:
        """The top of the scale, for unsigned types."""
        dtype = self.pixels.dtype
        return 2 ** (self.bits or 8 * dtype.itemsize) - 1 if dtype.kind == "u" else None

    @property
    def is_stack(self) -> bool:
        return self.pixels.ndim > 2 + (self.sample_axis is not None)

    def samples(self) -> NDArray[Any]:
        """The pixels with their alpha."""
        if self.alpha is None:
            return self.pixels
        return np.concatenate([self.pixels, self.alpha], axis=self.sample_axis)

    def interleaved(self) -> NDArray[Any]:
        """A single picture's samples as (Y, X) or (Y, X, S)."""
        samples = self.samples()
        if self.sample_axis is not None:
            samples = np.moveaxis(samples, self.sample_axis, -1)
        return np.ascontiguousarray(samples[..., 0] if samples.shape[2:] == (1,) else samples)

    def scale_to(self, dtype: str | None) -> float:
        """The factor on values stored as `dtype`: between unsigned types, white stays white."""
        if dtype and self.white and np.dtype(dtype).kind == "u":
            return np.iinfo(dtype).max / self.white
        return 1.0

    def holding(self, values: NDArray[Any], dtype: str | None = None) -> "Image":
        """This image with new values, rounded and saturated to `dtype` or to its own type."""
        scale, target = self.scale_to(dtype), np.dtype(dtype or self.pixels.dtype)
        bits = None if dtype else self.bits

        def cast(array: NDArray[Any]) -> NDArray[Any]:
            if target.kind == "f":
                return array.astype(target, copy=False)
            if not np.isfinite(array).all():
                raise FileError(f"has missing pixels, which {target} cannot hold; use a float type")
            limits = np.iinfo(target)
            # Not every integer limit is a float: take the largest float that rounds to it or less.
            top = 2**bits - 1 if bits else np.floor(np.nextafter(limits.max + 1.0, 0))
            scaled = array.astype(np.result_type(np.float32, array, target))
            scaled *= scale
            return np.clip(np.rint(scaled, out=scaled), limits.min, top, out=scaled).astype(target)

        alpha = None if self.alpha is None else cast(self.alpha)
        return replace(self, pixels=cast(values), alpha=alpha, bits=bits)


@dataclass
class Metadata:
    """What every format can hold."""

    icc: bytes | None = None
    exif: bytes | None = None
    """A TIFF structure, without JPEG's "Exif" prefix. It holds the orientation."""
    xmp: bytes | None = None
    dpi: tuple[float, float] | None = None


@dataclass
class Document:
    """A file's images and metadata."""

    format: "Format"
    images: list[Image] = field(default_factory=list)
    metadata: Metadata = field(default_factory=Metadata)
    native: list[tuple[str, Any]] = field(default_factory=list)
    """The name and content of each item that only `format` can hold."""
    notes: list[str] = field(default_factory=list)
    """What reading, converting and writing had to change or leave out."""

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
    signatures: tuple[bytes, ...]
    read: Callable[[Path], Document]
    write: Callable[[Path, Document], None]
    types: Collection[str] | None = None
    """None for any type."""
    colours: Collection[Colour] | None = None
    """The kinds of single picture that it holds; None for any images, stacks included."""
    has_alpha: bool = True


def check_size(pixels: int) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    if pixels > MAX_PIXELS:
        raise FileError(
            f"claims {pixels:,} pixels, over the limit of {MAX_PIXELS:,}; split it into parts"
        )


def picture(samples: NDArray[Any]) -> Image:
    """The image for a (Y, X) or (Y, X, S) array of grey or RGB, with any alpha last."""
    if samples.ndim == 2:
        return Image(samples, "YX", "grey")
    count = 3 if samples.shape[2] >= 3 else 1
    alpha = samples[..., count:] if samples.shape[2] > count else None
    return Image(samples[..., :count], "YXS", "RGB" if count == 3 else "grey", alpha, -1)


def palette_colour(document: Document, colours: NDArray[Any]) -> Colour:
    """What a palette image of these (..., 3) colours becomes: denoising makes new colours."""
    # A palette's ICC profile is for RGB, and is not valid for grey.
    is_grey = not document.metadata.icc and (colours == colours[..., :1]).all()
    colour: Colour = "grey" if is_grey else "RGB"
    document.note(f"palette expanded to {colour}")
    return colour
