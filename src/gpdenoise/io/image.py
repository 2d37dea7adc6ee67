"""One array of a file, and the way from its stored levels to its values and back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions, sites
from gpdenoise.engine.regions import Region
from gpdenoise.io import dither
from gpdenoise.io.errors import FileError
from gpdenoise.io.streams import Stored

Colour = Literal["grey", "RGB", "CMYK"]
UNSCALED = (1.0, 0.0)
_BAND = 2**16  # samples
_THIN = 16  # pixels across a plane
_FEWEST_FILLED = 4  # pixels


@dataclass(frozen=True)
class Image:
    """A picture or a stack."""

    pixels: Any
    """The stored levels, without alpha: an array, or one of `streams`."""
    axes: str
    """The library's letter for each axis of `pixels`; empty if only the user can say."""
    colour: Colour | None
    """None if only the source's format can say what the samples mean."""
    alpha: Array | None = None
    sample_axis: int | None = None
    """The axis along which a pixel's samples and alpha lie, if it has more than one."""
    bits: int | None = None
    """Bits a sample, where they are fewer than the type's."""
    peak: int | None = None
    """The level of white, where the file states one."""
    blank: float | None = None
    """The level that marks a missing pixel."""
    rescale: tuple[Any, Any] | None = None
    """Slope and intercept from levels to values, in formats that hold measurements. They are
    numbers, or arrays that broadcast against `pixels` where each frame has its own."""
    mosaic: str = ""
    """The colour of each site in a colour filter's repeating cell, such as RGGB."""
    pixel_size: tuple[float, float] | None = None
    """Height and width in metres, where a scientific format states them. Only reports use it."""
    native: Any = None
    """How the source's format stored the array."""
    blank_limit: float | None = None
    """Every level from `blank` to this one, above or below it, marks a missing pixel."""
    missing: Array | None = None
    """Pixels that are not data, whatever their level. It broadcasts against `pixels`."""
    can_rescale: bool = False
    """Whether the format can be given another slope and intercept."""
    is_inverted: bool = False
    """Whether the lowest level shows as white."""
    is_premultiplied: bool = False
    """Whether the pixels have been multiplied by their alpha."""
    origin: tuple[int, ...] | None = None
    """Where `pixels` start, if they are one block of a larger image."""

    @property
    def type_name(self) -> str:
        name = self.pixels.dtype.name
        return name.rstrip("0123456789") + str(self.bits) if self.bits else name

    @property
    def white(self) -> int | None:
        """The top of the scale, for unsigned types."""
        return self._limits()[1] if self.pixels.dtype.kind == "u" else None

    @property
    def is_stack(self) -> bool:
        return self.pixels.ndim > 2 + (self.sample_axis is not None)

    @property
    def is_scaled(self) -> bool:
        slope, intercept = self.rescale or UNSCALED
        return bool(np.any(slope != 1) or np.any(intercept))

    @property
    def value_axes(self) -> str:
        return "C" + self.axes if self.mosaic else _broadside(self.axes, self.pixels.shape)

    def mask(self) -> Array | None:
        """Where the pixels are not data; None if the file has no way to say so."""
        blank = None if self.blank is None else self._is_blank(self.pixels)
        if self.missing is None:
            return blank
        missing = np.broadcast_to(self.missing, self.pixels.shape)
        return missing.copy() if blank is None else missing | blank

    def without_fill(self) -> Image:
        """Transparent pixels are missing if one colour fills them, and no picture lies beneath."""
        if self.alpha is None or self.sample_axis is None or self.missing is not None:
            return self
        is_clear = ~self.alpha.any(self.sample_axis, keepdims=True)
        if np.count_nonzero(is_clear) < _FEWEST_FILLED:
            return self
        hidden = np.moveaxis(self.pixels, self.sample_axis, -1)[is_clear.squeeze(self.sample_axis)]
        return replace(self, missing=is_clear) if (hidden == hidden[0]).all() else self

    def values(self) -> Any:
        """What to denoise: in the file's units, with blanks masked and colour sites as channels."""
        if isinstance(self.pixels, Stored) and self.blank is not None:
            return replace(self, pixels=self.pixels.masking(self.blank), blank=None).values()
        values = self._physical()
        if values.dtype.kind != "f" and values.dtype.itemsize > 2:
            values = values.astype(np.float64)  # A float32 result would lose digits.
        if (mask := self.mask()) is not None:
            values = np.ma.array(values, mask=mask)
        return sites.split(values, self.mosaic) if self.mosaic else values

    def samples(self) -> Any:
        """The pixels with their alpha."""
        if self.alpha is None:
            return self.pixels
        return np.concatenate([self.pixels, self.alpha], axis=self.sample_axis)

    def interleaved(self) -> Array:
        """A single picture as (Y, X) or (Y, X, S), with black lowest and its alpha apart."""
        pixels = self.pixels
        if self.is_premultiplied and self.alpha is not None and self.white:
            pixels = self._cast(pixels * np.float32(self.white) / np.maximum(self.alpha, 1), 1)
        if self.is_inverted:
            pixels = self.white - pixels
        samples = replace(self, pixels=pixels).samples()
        if self.sample_axis is not None:
            samples = np.moveaxis(samples, self.sample_axis, -1)
        samples = samples[..., 0] if samples.shape[2:] == (1,) else samples
        return np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))

    def with_axes(self, axes: str) -> Image:
        """The same array, with its axes named otherwise."""
        shape = self.pixels.shape
        if len(axes) != len(shape):
            raise FileError(f"has shape {shape}; give --axes {len(shape)} letters, not {axes!r}")
        if axes.endswith("YXS") and shape[-1] == 3:
            return replace(self, axes=axes, colour="RGB", sample_axis=self.sample_axis or -1)
        return replace(self, axes=axes)

    def portable(self) -> Image:
        """This image for another format, which knows nothing of its scaling."""
        image = replace(self, native=None, rescale=None, can_rescale=False)
        if self.rescale is None:
            return image
        if not self.is_scaled:
            return replace(image, bits=None)
        values = self._physical()
        if (mask := self.mask()) is not None:
            values[mask] = np.nan
        return replace(image, pixels=values, bits=None, blank=None, blank_limit=None, missing=None)

    def scale_to(self, dtype: str | None) -> float:
        """The factor on values stored as `dtype`: in unsigned pictures, white stays white."""
        if dtype and self.white and np.dtype(dtype).kind == "u" and self.rescale is None:
            return np.iinfo(dtype).max / self.white
        return 1.0

    def fits(self, dtype: str) -> bool:
        """Whether `dtype` has room for the levels of the pixels that are data."""
        if np.dtype(dtype).kind == "f" or np.can_cast(self.pixels.dtype, dtype):
            return True
        low, high = (level * self.scale_to(dtype) for level in self._span())
        return np.iinfo(dtype).min <= round(low) and round(high) <= np.iinfo(dtype).max

    def holding(self, values: Array, dtype: str | None = None) -> Image:
        """This image with new `values`, rounded and saturated to `dtype` or to its own type."""
        scale, new, missing = self.scale_to(dtype), self._retyped(dtype), self.mask()
        levels = np.asarray(values)
        if self.mosaic:
            levels = sites.join(levels, self.pixels.shape)
        if new.rescale and new.is_scaled:
            levels = (levels - new.rescale[1]) / new.rescale[0]
        known = levels if missing is None else np.where(missing, 0, levels)
        is_coarse = new.pixels.itemsize == 1 and not (self.is_scaled or new.is_scaled)
        pixels = new._cast(known, scale, partial(self._dither, known) if is_coarse else None)
        if missing is not None:
            new._avoid_blank(pixels, levels)
            pixels[missing] = self._missing_as(new, missing, scale)
        alpha = None if self.alpha is None else new._cast(self.alpha, scale)
        return replace(new, pixels=pixels, alpha=alpha)

    def _physical(self) -> Any:
        if not (self.rescale and self.is_scaled):
            return self.pixels
        slope, intercept = self.rescale
        is_narrow = self.pixels.itemsize <= 2 and np.abs(intercept / slope).max() <= 2**17
        values = self.pixels.astype(np.float32 if is_narrow else np.float64)
        values *= slope
        values += intercept
        return values

    def _span(self) -> tuple[float, float]:
        """The lowest and highest level that is data."""
        mask = self.mask()
        levels = self.pixels[np.isfinite(self.pixels) & (True if mask is None else ~mask)]
        return (float(levels.min()), float(levels.max())) if levels.size else (0, 0)

    def _retyped(self, dtype: str | None) -> Image:
        """What describes this image as `dtype`, without its pixels."""
        if dtype is None or (self.rescale and dtype == self.pixels.dtype.name):
            return self
        new = replace(self, pixels=np.empty(0, dtype), bits=None, peak=None)
        if self.rescale and new.pixels.dtype.kind == "f":
            return replace(new, rescale=UNSCALED, blank=None, blank_limit=None)
        if self.can_rescale and not (self.fits(dtype) and new._holds_blank()):
            return self._rescaled_for(new)
        return new if new._holds_blank() else replace(new, blank=None, blank_limit=None)

    def _rescaled_for(self, new: Image) -> Image:
        """`new`, with a slope and intercept under which its integers span this image's values."""
        (low, high), (bottom, top) = self._span(), new._limits()
        blank = None if self.blank is None else top
        top -= blank is not None
        # Whole levels keep their size where they can, so that only the intercept moves.
        step = max((high - low) / (top - bottom), 1)
        shift = low - bottom * step if step > 1 else np.clip(0, np.ceil(high) - top, low - bottom)
        slope, intercept = self.rescale or UNSCALED
        exact = slope * step, intercept + slope * shift
        rescale = np.array(exact, np.float32).tolist()  # as NIfTI has it
        return replace(new, rescale=(rescale[0], rescale[1]), blank=blank)

    def _limits(self) -> tuple[int, int]:
        dtype = self.pixels.dtype
        levels = 2 ** (self.bits or 8 * dtype.itemsize)
        lowest = -levels // 2 if dtype.kind == "i" else 0
        return lowest, self.peak or lowest + levels - 1

    def _dither(self, levels: Array, band: Region) -> Array:
        origin = self.origin or (0,) * len(band)
        place = tuple(slice(s.start + at, s.stop + at) for s, at in zip(band, origin, strict=True))
        is_moved = np.abs(levels[band] - self.pixels[band]) >= dither.UNMOVED
        return dither.offsets(self.axes, place) * is_moved

    def _cast(
        self, levels: Array, scale: float, offsets: Callable[[Region], Array] | None = None
    ) -> Array:
        dtype = self.pixels.dtype
        if dtype.kind == "f":
            return levels.astype(dtype, copy=False)
        low, high = self._limits()
        # Not every integer limit is a float: take the largest float that rounds to it or less.
        top = float(np.floor(np.nextafter(high + 1.0, 0)))
        pixels, exact = np.empty(levels.shape, dtype), np.result_type(np.float32, levels, dtype)
        for band in bands(levels):
            if not np.isfinite(levels[band]).all():
                raise FileError(
                    f"has missing pixels, which {dtype.name} cannot hold; use a float type"
                )
            scaled = np.multiply(levels[band], scale, dtype=exact)
            if offsets:
                scaled += offsets(band)
            pixels[band] = np.clip(np.rint(scaled, out=scaled), low, top, out=scaled)
        return pixels

    def _is_blank(self, pixels: Array) -> Array:
        if self.blank_limit is None:
            return pixels == self.blank
        low, high = self._blank_range()
        return (pixels >= low) & (pixels <= high)

    def _blank_range(self) -> tuple[Any, Any]:
        ends = [end for end in (self.blank, self.blank_limit) if end is not None]
        return min(ends), max(ends)

    def _holds_blank(self) -> bool:
        if self.blank is None:
            return True
        if self.pixels.dtype.kind == "f":
            return not float(np.finfo(self.pixels.dtype).max) < abs(self.blank) < np.inf
        low, high = self._limits()
        return low <= self.blank <= high and not self.blank % 1

    def _avoid_blank(self, pixels: Array, levels: Array) -> None:
        """A pixel that was measured must not become blank, so it takes the nearest other level."""
        if self.blank is None:
            return
        hit, ends = self._is_blank(pixels), self._blank_range()
        if pixels.dtype.kind == "f":
            outwards = np.array([-np.inf, np.inf], pixels.dtype)
            with np.errstate(over="ignore"):
                below, above = np.nextafter(np.array(ends, pixels.dtype), outwards)
        else:
            (low, high), below, above = self._limits(), int(ends[0]) - 1, int(ends[1]) + 1
            below, above = below if below >= low else above, above if above <= high else below
        pixels[hit] = above
        pixels[hit & (levels < ends[0] / 2 + ends[1] / 2)] = below

    def _missing_as(self, new: Image, missing: Array, scale: float) -> Array:
        """The levels that the missing pixels have in `new`: as they were, where that can be."""
        old = self.pixels[missing]
        if new is self:
            return old
        blank = np.zeros(old.shape, bool) if self.blank is None else self._is_blank(old)
        levels = new._cast(np.where(blank, 0, old), scale)
        if new.blank is not None:
            levels[blank] = old[blank] if new.blank == self.blank else new.blank
        elif levels.dtype.kind == "f":
            levels[blank] = np.nan
        elif blank.any():
            raise FileError(f"has blanks that {new.type_name} cannot hold; use a float type")
        return levels


def _broadside(axes: str, shape: tuple[int, ...]) -> str:
    """The axes, with a far longer one in place of a side of the plane that is too thin to use.

    A single sagittal slice, or a line scan, has its picture across its planes.
    """
    for side in "YX" if axes else "":
        at = axes.index(side)
        spare = [i for i, letter in enumerate(axes) if letter in ("Z" if shape[at] > 1 else "ZTI")]
        other = max(spare, key=shape.__getitem__, default=at)
        if shape[at] < _THIN <= shape[other] and 2 * shape[at] <= shape[other]:
            letters = list(axes)
            letters[at], letters[other] = axes[other], side
            axes = "".join(letters)
    return axes


def bands(array: Array) -> Iterator[Region]:
    """Parts so small that several passes over one stay in the processor's cache."""
    if not array.size:
        return iter(())
    band = regions.grown((1,) * array.ndim, array.shape, _BAND)
    return regions.between(regions.even_cuts(band, regions.whole(array.shape)))


def picture(samples: Array) -> Image:
    """The image for a (Y, X) or (Y, X, S) array of grey or RGB, with any alpha last."""
    if samples.ndim == 2:
        return Image(samples, "YX", "grey")
    count = 3 if samples.shape[2] >= 3 else 1
    alpha = samples[..., count:] if samples.shape[2] > count else None
    return Image(samples[..., :count], "YXS", "RGB" if count == 3 else "grey", alpha, -1)
