"""A plain sRGB picture, as LibRaw develops the denoised DNG."""

from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import rawpy
from PIL.ExifTags import IFD, Base

from gpdenoise import io
from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.io import dither
from gpdenoise.io.document import Document, Format
from gpdenoise.io.errors import FileError
from gpdenoise.io.image import Image, picture
from gpdenoise.io.raw import dng, tags
from gpdenoise.io.raw.image import Sensor
from gpdenoise.io.upright import turned, without_orientation

_TYPES = ("uint16", "uint8", "float32")  # the first that a format holds is its default
_SRGB_CURVE, _SRGB = (2.4, 12.92), 1
_LEAST_XTRANS = 512  # pixels a side, which is LibRaw's tile
# For Bayer mosaics. On denoised photos it scores 1.2 dB more than LibRaw's default.
DEMOSAICKING: dict[str, Any] = {
    "demosaic_algorithm": rawpy.DemosaicAlgorithm.DCB,
    "dcb_enhance": True,
    "dcb_iterations": 1,
}


def export(document: Document, format: Format) -> Document | None:
    """The mosaic, in a format that develops it when it is written, after denoising."""
    if format.needs_source:
        return None
    types = [name for name in _TYPES if format.types is None or name in format.types]
    developing = replace(format, write=partial(_write, format), types=types)
    images: list[Image] = [replace(image, written_type=types[0]) for image in document.images]  # type: ignore[call-arg]
    return replace(document, format=developing, images=images)


def _write(format: Format, path: Path, document: Document) -> None:
    (image,) = document.images
    metadata = replace(without_orientation(document.metadata), icc=None)
    exif = PIL.Image.Exif()
    exif.load(metadata.exif or b"")
    if IFD.Exif in exif:
        exif.get_ifd(IFD.Exif)[Base.ColorSpace] = _SRGB
        metadata.exif = exif.tobytes().removeprefix(b"Exif\0\0")
    samples = np.ascontiguousarray(turned(developed(image), document.metadata.orientation))
    if image.type_name == "uint8":
        offsets = dither.offsets("YXS"[: samples.ndim], regions.whole(samples.shape))
        samples = np.rint(samples / np.float32(257) + offsets).astype(np.uint8)
    elif image.type_name == "float32":
        samples = samples / np.float32(2**16 - 1)
    document.note("developed to sRGB")
    if image.native.tags.keys() & {Base.OpcodeList1, Base.OpcodeList2, Base.OpcodeList3}:
        document.drop("the DNG's lens and shading corrections")
    result = io.convert(Document(io.TIFF, [picture(samples)], metadata), format)
    result.history = document.history
    format.write(path, result)
    for text in result.notes:
        document.note(text)


def developed(image: Image) -> Array:
    """In 16 bits, with the camera's white balance and crop, and not yet turned upright."""
    sensor: Sensor = image.native
    if len(image.mosaic) == 36 and min(image.pixels.shape) < _LEAST_XTRANS:
        raise FileError("is too small an X-Trans mosaic to develop; write to a .dng")
    file, is_float = BytesIO(), sensor.frame.dtype.kind == "f"
    frame, own = dng.stored(image, dng.finer_scale(image), as_floats=is_float)
    dng.encode(file, image, frame, own)
    file.seek(0)
    exposure = sensor.tags.get(Base.BaselineExposure)
    with rawpy.imread(file) as raw:
        samples = raw.postprocess(
            **DEMOSAICKING,
            use_camera_wb=True,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            bright=2 ** tags.numbers(exposure)[0] if exposure else 1,
            gamma=_SRGB_CURVE,
            output_bps=16,
            user_flip=0,
        )
    is_stretched = samples.shape[:2] != image.pixels.shape[:2]  # to make its pixels square
    samples = samples if is_stretched else samples[sensor.crop]
    return samples[..., 0] if samples.shape[2] == 1 else samples
