"""Arrays in formats that may say nothing of their axes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gpdenoise.api.checks import as_axes
from gpdenoise.io.errors import BILEVEL, MAX_STREAMED_PIXELS, UNUSUAL_SAMPLES, FileError, check_size
from gpdenoise.io.image import Image, picture
from gpdenoise.io.streams import Stored


def check_array(array: Any) -> None:
    """Refuse, by its shape and type alone, what is not an image."""
    if array.dtype.kind not in "uif":
        raise FileError(BILEVEL if array.dtype.kind == "b" else UNUSUAL_SAMPLES)
    if len(array.shape) < 2 or min(array.shape) < 1:
        raise FileError(f"has shape {array.shape}; an image needs rows and columns")


def plain_image(stored: Stored, *, streamed: bool, axes: str = "") -> Image:
    """The image with the given axes, or else with those that the library would assume."""
    check_array(stored)
    if streamed:
        check_size(stored.size, MAX_STREAMED_PIXELS)
    else:
        check_size(stored.size)
    pixels: Any = stored if streamed else stored[...]
    missing = pixels.mask if np.ma.is_masked(pixels) else None
    pixels = pixels.data if np.ma.isMaskedArray(pixels) else pixels
    # Telling RGBA from four channels reads a whole plane.
    if not axes and not (streamed and stored.shape[-1] == 4):
        with suppress(ValueError):
            axes = as_axes(None, pixels).letters
    if axes == "YXS" and not streamed:
        image = picture(pixels)
        colours = image.pixels.shape[-1]
        return replace(image, missing=None if missing is None else missing[..., :colours])
    image = Image(pixels, axes, "grey", missing=missing)
    return image.with_axes(axes) if axes else image
