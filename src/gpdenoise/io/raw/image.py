"""A sensor's values, which stay unrounded until they are written or developed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import sites
from gpdenoise.io.image import Image
from gpdenoise.io.tiff_tags import Tag

# Of the way from black to white. A clipped pixel that falls further was a hot one.
_STILL_CLIPPED = 0.75


class Sensor(NamedTuple):
    """All that a DNG needs beside the denoised pixels."""

    frame: Array
    """As it was read, with any masked margins."""
    visible: tuple[slice, slice]
    black: float
    white: float
    tags: dict[int, Tag]
    crop: tuple[slice, slice]
    """Of the visible part: what a developed picture shows."""


@dataclass(frozen=True)
class RawImage(Image):
    """Its `native` is a `Sensor`."""

    written_type: str | None = None

    @property
    def type_name(self) -> str:
        return self.written_type or self.pixels.dtype.name

    def scale_to(self, dtype: str | None) -> float:
        return 1.0

    def holding(self, values: Array, dtype: str | None = None) -> RawImage:
        levels = np.asarray(values, np.float32)
        levels = sites.join(levels, self.pixels.shape) if self.mosaic else levels.copy()
        black, white = self.native.black, self.native.white
        if self.pixels.dtype.kind != "f":
            # A converter knows a clipped highlight by its level, and would tint any other.
            is_clipped = (self.pixels >= white) & (
                levels > black + _STILL_CLIPPED * (white - black)
            )
            np.copyto(levels, self.pixels, where=is_clipped)
        return replace(self, pixels=levels, written_type=dtype or self.type_name)
