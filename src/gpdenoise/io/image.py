"""One array of a file, and the way from its stored levels to its values and back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.engine.regions import Region
from gpdenoise.io import mosaic
from gpdenoise.io.errors import FileError

Colour = Literal["grey", "RGB", "CMYK"]
UNSCALED = (1.0, 0.0)
_BAND = 2**16  # samples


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
    rescale: tuple[float, float] | None = None
    """Slope and intercept from levels to values, in formats that hold measurements."""
    mosaic: int = 1
    """The side of a colour filter's repeating cell."""
    pixel_size: tuple[float, float] | None = None
    """Height and width in metres, where a scientific format states them. Only reports use it."""
    native: Any = None
    """How the source's format stored the array."""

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
    def value_axes(self) -> str:
        return self.axes if self.mosaic == 1 else "C" + self.axes

    def values(self) -> Any:
        """What to denoise: in the file's units, with blanks masked and colour sites as channels."""
        values = self._physical()
        if values.dtype.kind != "f" and values.dtype.itemsize > 2:
            values = values.astype(np.float64)  # A float32 result would lose digits.
        if self.blank is not None:
            values = np.ma.array(values, mask=self.pixels == self.blank)
        return values if self.mosaic == 1 else mosaic.split(values, self.mosaic)

    def samples(self) -> Any:
        """The pixels with their alpha."""
        if self.alpha is None:
            return self.pixels
        return np.concatenate([self.pixels, self.alpha], axis=self.sample_axis)

    def interleaved(self) -> Array:
        """A single picture's samples as (Y, X) or (Y, X, S)."""
        samples = self.samples()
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
        image = replace(self, native=None, rescale=None)
        if self.rescale is None:
            return image
        if self.rescale == UNSCALED:
            return replace(image, bits=None)
        values = self._physical()
        values[self.pixels == self.blank] = np.nan
        return replace(image, pixels=values, bits=None, blank=None)

    def scale_to(self, dtype: str | None) -> float:
        """The factor on values stored as `dtype`: in unsigned pictures, white stays white."""
        if dtype and self.white and np.dtype(dtype).kind == "u" and self.rescale is None:
            return np.iinfo(dtype).max / self.white
        return 1.0

    def holding(self, values: Array, dtype: str | None = None) -> Image:
        """This image with new `values`, rounded and saturated to `dtype` or to its own type."""
        scale, new = self.scale_to(dtype), self._retyped(dtype)
        levels = np.asarray(values)
        if self.mosaic > 1:
            levels = mosaic.join(levels, self.mosaic, self.pixels.shape)
        if new.rescale and new.rescale != UNSCALED:
            levels = (levels - new.rescale[1]) / new.rescale[0]
        if self.blank is None:
            pixels = new._cast(levels, scale)
        else:
            pixels = new._with_blanks(levels, scale, self.pixels == self.blank)
        alpha = None if self.alpha is None else new._cast(self.alpha, scale)
        return replace(new, pixels=pixels, alpha=alpha)

    def _physical(self) -> Any:
        if self.rescale is None or self.rescale == UNSCALED:
            return self.pixels
        slope, intercept = self.rescale
        is_narrow = self.pixels.itemsize <= 2 and abs(intercept / slope) <= 2**17
        return self.pixels.astype(np.float32 if is_narrow else np.float64) * slope + intercept

    def _retyped(self, dtype: str | None) -> Image:
        """What describes this image as `dtype`, without its pixels."""
        if dtype is None or (self.rescale and dtype == self.pixels.dtype.name):
            return self
        new = replace(self, pixels=np.empty(0, dtype), bits=None, peak=None)
        if self.rescale and new.pixels.dtype.kind == "f":
            return replace(new, rescale=UNSCALED, blank=None)
        return new

    def _limits(self) -> tuple[int, int]:
        dtype = self.pixels.dtype
        levels = 2 ** (self.bits or 8 * dtype.itemsize)
        lowest = -levels // 2 if dtype.kind == "i" else 0
        return lowest, self.peak or lowest + levels - 1

    def _cast(self, levels: Array, scale: float) -> Array:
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
            pixels[band] = np.clip(np.rint(scaled, out=scaled), low, top, out=scaled)
        return pixels

    def _with_blanks(self, levels: Array, scale: float, missing: Array) -> Array:
        pixels = self._cast(levels, scale)
        if pixels.dtype.kind == "f":
            pixels[missing] = np.nan if self.blank is None else self.blank
            return pixels
        assert self.blank is not None
        low, high = self._limits()
        if low <= self.blank <= high:
            # A pixel that was measured must not become blank.
            pixels[pixels == self.blank] = self.blank + (1 if self.blank < high else -1)
            pixels[missing] = self.blank
        elif missing.any():
            raise FileError(f"has blanks that {self.type_name} cannot hold; use a float type")
        return pixels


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
