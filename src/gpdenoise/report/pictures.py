"""Values as pictures inside a page. They are encoded afresh, so they carry no metadata."""

import base64
from collections.abc import Sequence
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from gpdenoise.arrays import Array

_MISSING = (255, 0, 255)
_CLIPPED_SHARE = 0.002
_THUMBNAIL = (112, 84)
# Five points of viridis, which reads in order without colour vision.
_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
_PALETTE = np.transpose(
    [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(_RAMP)), row) for row in _RAMP.T]
).astype(np.uint8)


class Scale(NamedTuple):
    """The values at the two ends of a display's range, and how it runs between them."""

    low: float
    high: float
    is_coloured: bool = False
    shades: int = 256

    @property
    def css(self) -> str:
        stops = _RAMP.tolist() if self.is_coloured else [(0, 0, 0), (255, 255, 255)]
        return ",".join(f"#{bytes(stop).hex()}" for stop in stops)


class Picture(NamedTuple):
    label: str
    uri: str
    scale: Scale


def known_values(arrays: Sequence[Array]) -> Array:
    """A sample of those that are not missing; zero if all are."""
    known = np.concatenate([np.empty(0), *(array[~np.isnan(array)] for array in arrays)])
    return known[:: len(known) // 200_000 * 3 + 1] if known.size else np.zeros(1)


def tones(arrays: Sequence[Array], white: float | None) -> Scale:
    """Black to white if the values fill that range, and otherwise stretched."""
    known = known_values(arrays)
    low, high = np.quantile(known, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
    if low == high:
        low, high = known.min(), known.max()
    fills = white and (high - low > white / 2 or low == high)
    return Scale(0, white) if white and fills else Scale(float(low), float(high))


def picture(label: str, values: Array, scale: Scale, *, exact: bool = True) -> Picture:
    """Of (y, x, sample) values. Only an overview may be inexact."""
    image = _image(values, scale)
    if exact:
        return Picture(label, _uri(image, "png", compress_level=3), scale)
    return Picture(label, _uri(image.convert("RGB"), "jpeg", quality=80), scale)


def thumbnail(values: Array, scale: Scale) -> str:
    image = _image(values, scale).convert("RGB")
    image.thumbnail(_THUMBNAIL)
    return _uri(image, "jpeg", quality=75)


def _image(values: Array, scale: Scale) -> PIL.Image.Image:
    span, top = scale.high - scale.low, scale.shades - 1
    shares = (values - scale.low) / span if span else values * 0 + 0.5 * (not scale.is_coloured)
    # Noise does not compress, so fewer shades make a smaller page.
    levels = np.rint(np.rint(np.nan_to_num(shares).clip(0, 1) * top) * (255 / top)).astype(np.uint8)
    image = PIL.Image.fromarray(levels if levels.shape[-1] == 3 else levels[..., 0])
    if scale.is_coloured:
        image.putpalette(_PALETTE.tobytes())
    if (missing := np.isnan(values).any(-1)).any():
        image = image.convert("RGB")
        image.paste(_MISSING, mask=PIL.Image.fromarray(missing))
    return image


def _uri(image: PIL.Image.Image, format: str, **options: Any) -> str:
    image.save(stream := BytesIO(), format, **options)
    return f"data:image/{format};base64,{base64.b64encode(stream.getvalue()).decode()}"
