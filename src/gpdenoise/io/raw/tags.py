"""A DNG's tags: copied from a DNG, or made from what LibRaw knows of any other file."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import rawpy
from PIL.ExifTags import Base
from tifffile import DATATYPE, TIFF, TiffPage

from gpdenoise.arrays import Array
from gpdenoise.io import tiff_tags
from gpdenoise.io.document import Document
from gpdenoise.io.tiff_tags import Tag

Tags = dict[int, Tag]

LEVELS = (Base.BlackLevel, Base.BlackLevelDeltaH, Base.BlackLevelDeltaV, Base.WhiteLevel)
_COLOURS = "RGBCMY"  # in the order of DNG's codes
_D65 = 21
_XYZ_FROM_SRGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# Of the old coding and previews: digests, unique IDs, the preview's settings, the table that
# LibRaw has applied, and the interleaving that it has undone.
_STALE: set[int] = {Base.NewSubfileType, Base.SubfileType}
_STALE |= {50712, 50781, 50972, 51111, 50974, 50975, 52547, *range(50966, 50972)}
_DROPPED = {51041: "the noise profile", 50933: "the extra camera profiles"}
_FRACTIONS = (DATATYPE.RATIONAL, DATATYPE.SRATIONAL)


def tag(code: int, kind: DATATYPE, values: Any) -> Tag:
    flat = np.ravel(values).tolist()
    if kind not in _FRACTIONS:
        return Tag(code, kind, len(flat), list(map(round, flat)))
    fractions = (Fraction(v).limit_denominator(int(min(2**31 / (abs(v) + 1), 1e6))) for v in flat)
    return Tag(code, kind, len(flat), [n for f in fractions for n in f.as_integer_ratio()])


def numbers(found: Tag) -> Array:
    values = np.array(found.value, float)
    return values[::2] / np.maximum(values[1::2], 1) if found.type in _FRACTIONS else values


def by_code(tags: Iterable[Tag]) -> Tags:
    return {int(each.code): each for each in tags}


def copied(first: TiffPage, mosaic: TiffPage, document: Document) -> Tags:
    """The tags of a DNG's first page and of its raw one, for a file in which these are one."""
    tags: Tags = {}
    for page in {page.offset: page for page in (first, mosaic)}.values():
        tags |= by_code(tiff_tags.copy_tags(page, document, standard_only=False))
    for code in _DROPPED.keys() & tags:
        document.drop(_DROPPED[code])
    return {code: each for code, each in tags.items() if code not in {*_STALE, *_DROPPED}}


def levels(raw: rawpy.RawPy, colours: Array | None) -> Tags:
    """`colours` has LibRaw's number for each site of a mosaic's cell."""
    blacks, white = np.array(raw.black_level_per_channel), raw.white_level
    if colours is None:
        shape, blacks, whites = (1, 1), blacks[: raw.num_colors], [white] * raw.num_colors
    else:
        blacks, whites = blacks[colours] if np.ptp(blacks[colours]) else blacks[:1, None], [white]
        shape = blacks.shape
    return by_code(
        [
            tag(Base.BlackLevelRepeatDim, DATATYPE.SHORT, shape),
            tag(Base.BlackLevel, DATATYPE.LONG, blacks),
            tag(Base.WhiteLevel, DATATYPE.LONG, whites),
        ]
    )


def made(raw: rawpy.RawPy, colours: Array | None, camera: str, crop: tuple[slice, slice]) -> Tags:
    """For the visible part of a file that is not a DNG."""
    count, (rows, columns) = raw.num_colors, crop
    tags = [
        Tag(Base.DNGVersion, DATATYPE.BYTE, 4, bytes([1, 4, 0, 0])),
        Tag(Base.DNGBackwardVersion, DATATYPE.BYTE, 4, bytes([1, 1, 0, 0])),
        Tag(Base.UniqueCameraModel, DATATYPE.ASCII, 0, camera.encode("latin-1")),
        tag(Base.DefaultCropOrigin, DATATYPE.LONG, (columns.start, rows.start)),
        tag(Base.DefaultCropSize, DATATYPE.LONG, [s.stop - s.start for s in (columns, rows)]),
        tag(Base.DefaultScale, DATATYPE.RATIONAL, (raw.sizes.pixel_aspect, 1)),
    ]
    if colours is not None:
        planes = [_COLOURS.index(letter) for letter in letters(raw)[:count]]
        # Of three colours, LibRaw's fourth is the second green.
        pattern = np.where(colours < count, colours, 1).ravel().tolist()
        tags += [
            tag(Base.CFARepeatPatternDim, DATATYPE.SHORT, colours.shape),
            Tag(TIFF.TAGS["CFAPattern"], DATATYPE.BYTE, colours.size, bytes(pattern)),
            Tag(Base.CFAPlaneColor, DATATYPE.BYTE, count, bytes(planes)),
        ]
    if count > 1:
        as_shot = np.array(raw.camera_whitebalance[:count])
        gains = as_shot if as_shot.min() > 0 else np.array(raw.daylight_whitebalance[:count])
        tags += [
            tag(Base.ColorMatrix1, DATATYPE.SRATIONAL, _camera_from_xyz(raw)),
            tag(Base.CalibrationIlluminant1, DATATYPE.SHORT, _D65),
            tag(Base.AsShotNeutral, DATATYPE.RATIONAL, gains[1] / gains),
        ]
    return by_code(tags) | levels(raw, colours)


def letters(raw: rawpy.RawPy) -> str:
    """For each of LibRaw's colours. DNG has no emerald or teal, and calls them cyan."""
    return raw.color_desc.decode().replace("E", "C").replace("T", "C")


def _camera_from_xyz(raw: rawpy.RawPy) -> Array:
    """LibRaw's table for the camera, or else the matrix in the file, or else none at all."""
    count = raw.num_colors
    if raw.rgb_xyz_matrix.any():
        return raw.rgb_xyz_matrix[:count]
    to_srgb = (raw.color_matrix if raw.color_matrix.any() else np.eye(3, 4))[:, :count]
    gains = np.array(raw.daylight_whitebalance[:count])
    return np.linalg.pinv(_XYZ_FROM_SRGB @ to_srgb * gains / gains[1])
