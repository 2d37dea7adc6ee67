"""GDAL's own TIFF tags: the level of missing pixels, and statistics of the old ones."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, DATATYPE, SAMPLEFORMAT, TiffPage

from gpdenoise.io.document import Document
from gpdenoise.io.image import Image
from gpdenoise.io.tiff_tags import Tag

_METADATA, _NODATA = 42112, 42113
_STATISTICS = re.compile(rb'\s*<Item name="STATISTICS_[^>]*>[^<]*</Item>')


def no_data(page: TiffPage) -> float | None:
    """The level as the page's type has it. tifffile's `nodata` is 0 for many valid levels."""
    if page.dtype is None or page.dtype.kind not in "uif":
        return None
    text = str(page.tags.valueof(_NODATA)).strip().replace(",", ".")
    try:
        level = float(text)
    except ValueError:
        return None
    if page.dtype.kind == "f":
        # The greatest float is often written with too few digits, or rounded up past itself.
        greatest = float(np.finfo(page.dtype).max)
        is_greatest = math.isclose(abs(level), greatest, rel_tol=2e-6)
        return float(page.dtype.type(math.copysign(greatest, level) if is_greatest else level))
    if not level.is_integer():
        return None
    whole = int(text) if text.lstrip("-").isdigit() else int(level)  # A float lacks 64 bits.
    return whole if np.iinfo(page.dtype).min <= whole <= np.iinfo(page.dtype).max else None


def fill_gaps(page: TiffPage) -> None:
    """Have tifffile decode as missing the segments and the LERC pixels that GDAL left out."""
    page.nodata = no_data(page) or 0
    if page.compression == COMPRESSION.LERC and page.sampleformat == SAMPLEFORMAT.IEEEFP:
        page.decode = partial(_with_lerc_mask, page.decode)


def _with_lerc_mask(
    decode: Callable[..., Any], data: bytes | None, *rest: Any, **options: Any
) -> Any:
    decoded = segment, _, _ = decode(data, *rest, **options)
    if data and (valid := imagecodecs.lerc_decode(data, masks=True)[1]) is not None:
        by_sample = np.moveaxis(valid.reshape(-1, *segment.shape[1:3]), 0, -1)
        np.copyto(segment, np.nan, where=~by_sample)
    return decoded


def is_calibrated(page: TiffPage) -> bool:
    """Whether a scale or an offset gives the levels a meaning."""
    return bool(re.search('role="(scale|offset)"', page.tags.valueof(_METADATA) or ""))


def renewed(tags: list[Tag], image: Image, document: Document, *, retyped: bool) -> list[Tag]:
    """A page's tags, made true of its new pixels."""
    had_level = any(tag.code == _NODATA for tag in tags)
    if retyped or not had_level or image.blank is None:
        tags = [tag for tag in tags if tag.code != _NODATA]
        instead = math.nan if had_level and image.pixels.dtype.kind == "f" else None
        if (level := instead if image.blank is None else image.blank) is not None:
            tags.append(Tag(_NODATA, DATATYPE.ASCII, 0, str(level).encode()))
    for at, tag in enumerate(tags):
        if tag.code == _METADATA and _STATISTICS.search(tag.value):
            tags[at] = tag._replace(value=_STATISTICS.sub(b"", tag.value))
            document.drop("GDAL's statistics")
    return tags
