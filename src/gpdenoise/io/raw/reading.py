"""Read a raw file, through LibRaw."""

from io import BytesIO
from pathlib import Path

import numpy as np
import rawpy
from PIL.ExifTags import Base
from tifffile import COMPRESSION, DATATYPE, TiffFile

from gpdenoise.arrays import Array
from gpdenoise.io import tiff_tags
from gpdenoise.io.document import Document
from gpdenoise.io.errors import CUT_SHORT, FileError, check_size
from gpdenoise.io.extras import DNG
from gpdenoise.io.raw import containers, tags
from gpdenoise.io.raw.image import RawImage, Sensor

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's code for each of LibRaw's flips
_LARGEST_CELL = 8  # that a DNG can describe
_LOWEST_SATURATION, _FEWEST_SATURATED = 0.75, 64
_CONVERT = "convert it to a DNG without JPEG XL first, or export a 16-bit TIFF"


def read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(DNG)
    is_known_whole, is_dng = containers.check_whole(data), _is_dng(path)
    if is_dng:
        with TiffFile(path) as tiff:
            containers.dng_mosaic(tiff)
    with _opened(data) as raw:
        sizes = raw.sizes
        check_size(sizes.raw_height * sizes.raw_width)
        try:
            frame = raw.raw_image.copy()
        except rawpy.LibRawFileUnsupportedError as error:
            raise FileError(
                f"is compressed in a way that LibRaw cannot read; {_CONVERT}"
            ) from error
        except rawpy.LibRawIOError as error:
            raise EOFError(CUT_SHORT) from error
        if not is_known_whole and _reads_past_end(data, frame):
            raise EOFError(CUT_SHORT)
        frame = frame[..., : raw.num_colors] if frame.ndim == 3 else frame
        visible = np.s_[
            sizes.top_margin : sizes.top_margin + sizes.height,
            sizes.left_margin : sizes.left_margin + sizes.width,
        ]
        colours = _colours(raw)
        is_square = frame[visible].shape[:2] == (sizes.height, sizes.width)
        if not is_square or (colours is not None and len(colours) > _LARGEST_CELL):
            raise FileError("has a diagonal or irregular mosaic; export a 16-bit TIFF")
        black = min(raw.black_level_per_channel[: raw.num_colors])
        sensor = Sensor(frame, visible, black, raw.white_level, {}, _crop(sizes))
        if is_dng:
            sensor = _from_dng(path, raw, sensor, document)
        else:
            sensor = _from_maker(data, raw, sensor, colours, document)
        pattern = "" if colours is None else "".join(tags.letters(raw)[i] for i in colours.flat)
    document.images = [_image(sensor, pattern)]
    return document


def _opened(data: bytes, frame: int = 0) -> rawpy.RawPy:
    try:
        return rawpy.imread(BytesIO(data), shot_select=frame)
    except rawpy.LibRawFileUnsupportedError as error:
        raise FileError(f"is not a raw file that LibRaw knows; {_CONVERT}") from error


def _reads_past_end(data: bytes, frame: Array) -> bool:
    """Several of LibRaw's decoders make up what is missing, and would take what followed."""
    try:
        longer = _opened(data + b"U" * 2**14)
    except FileError:  # It has no header, and is known by its size.
        return False
    with longer:
        return not np.array_equal(longer.raw_image, frame)


def _has_second_frame(data: bytes) -> bool:
    """As dual-pixel and pixel-shift files have. Only decoding it tells, or fails at once."""
    try:
        with _opened(data, 1) as raw:
            raw.unpack()
    except rawpy.LibRawRequestForNonexistentImageError:
        return False
    return True


def _colours(raw: rawpy.RawPy) -> Array | None:
    """LibRaw's number for the colour of each site, from the visible corner on."""
    if raw.raw_pattern is None or raw.num_colors == 1:
        return None
    sizes, sides = raw.sizes, range(len(raw.raw_pattern))
    return np.array(
        [[raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for x in sides] for y in sides]
    )


def _crop(sizes: rawpy.ImageSizes) -> tuple[slice, slice]:
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin

    def span(start: int, length: int, whole: int) -> slice:
        start = min(max(start, 0), max(whole - length, 0))
        return slice(start, min(start + length, whole)) if length else slice(0, whole)

    return span(top, sizes.crop_height, sizes.height), span(left, sizes.crop_width, sizes.width)


def _image(sensor: Sensor, pattern: str) -> RawImage:
    pixels = sensor.frame[sensor.visible]
    if pixels.ndim == 2:
        return RawImage(pixels, "YX", None, mosaic=pattern, native=sensor)
    axes = "YXS" if pixels.shape[2] == 3 else "YXC"
    return RawImage(pixels, axes, None, sample_axis=-1, native=sensor)


def _is_dng(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(16)
    if containers.as_tiff(head) != head:
        return False
    with TiffFile(path) as tiff:
        return tiff.pages.first.is_dng


def _from_dng(path: Path, raw: rawpy.RawPy, sensor: Sensor, document: Document) -> Sensor:
    """Its own tags say more than LibRaw does: of two illuminants, profiles and lens corrections."""
    with TiffFile(path) as tiff:
        first, page = tiff.pages.first, containers.dng_mosaic(tiff)
        if len(list(containers.pages_of(tiff))) > 1:
            document.drop("the previews and other sub-images")
        document.metadata = tiff_tags.read_metadata(first, document)
        own, frame = tags.copied(first, page, document), sensor.frame
        if page.dtype is not None and page.dtype.kind == "f":
            # LibRaw would round these to integers.
            floats = page.asarray().astype(np.float32)
            return sensor._replace(frame=floats, tags=own)
    known = tags.levels(raw, None if frame.ndim == 3 else np.zeros((1, 1), int))
    if page.compression == COMPRESSION.JPEG_LOSSY:
        # LibRaw has applied the curves that lead from its 8 bits to linear values.
        if own.pop(Base.OpcodeList2, None):
            document.drop("the corrections in OpcodeList2, but for its curves")
        own |= known
    own.setdefault(Base.WhiteLevel, known[Base.WhiteLevel])
    return sensor._replace(frame=frame[: page.imagelength, : page.imagewidth], tags=own)


def _from_maker(
    data: bytes, raw: rawpy.RawPy, sensor: Sensor, colours: Array | None, document: Document
) -> Sensor:
    exif = containers.read_exif(data, raw, document)
    exif[Base.Orientation] = _ORIENTATIONS[raw.sizes.flip]
    document.metadata.exif = exif.tobytes().removeprefix(b"Exif\0\0")
    make, model = (exif.get(code, "").strip("\0 ") for code in (Base.Make, Base.Model))
    brand = make.partition(" ")[0]
    camera = model if model.lower().startswith(brand.lower()) else f"{brand} {model}"
    own = tags.by_code(tiff_tags.tags_from_metadata(document))
    own |= tags.made(raw, colours, camera or "Unknown camera", sensor.crop)
    frame = sensor.frame[sensor.visible]
    if (white := _saturation(frame, sensor.white)) < sensor.white:
        document.note(f"white level lowered to {white}, where the sensor saturates")
        own[Base.WhiteLevel] = tags.tag(Base.WhiteLevel, DATATYPE.LONG, [white] * frame[0, 0].size)
    document.drop("the previews and any masked margins")
    if _has_second_frame(data):
        document.drop("the frames after the first")
    return sensor._replace(frame=frame, visible=np.s_[:, :], white=white, tags=own)


def _saturation(frame: Array, white: float) -> float:
    """For many cameras LibRaw states only the type's top, below which highlights turn pink.

    It corrects that as it develops, but a converter takes a DNG at its word.
    """
    top = int(frame.max())
    if not _LOWEST_SATURATION * white < top < white:
        return white
    bright = frame[frame > 0.98 * top]
    piled = bright[bright > 0.99 * top]
    is_plateau = len(piled) >= max(_FEWEST_SATURATED, 0.9 * len(bright))
    return int(np.quantile(piled, 0.05)) if is_plateau else white
