"""HEIC, through pillow-heif, which turns a picture upright as it decodes it."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif

from gpdenoise.io.boxes import boxes
from gpdenoise.io.document import Document, Metadata
from gpdenoise.io.errors import ANIMATION, FileError, check_size
from gpdenoise.io.extras import HEIC
from gpdenoise.io.image import Image
from gpdenoise.io.modern import items, shared
from gpdenoise.io.modern.shared import Coding, comments, export

__all__ = ["comments", "export", "read", "write"]

_QUALITY, _LOSSLESS = 80, -1
_IDENTITY = 0  # the matrix that leaves RGB as it is, as lossless files have
_TILE, _TILED_ABOVE = 512, 2**24  # pixels: hardware decoders take no larger frame
_KEPT = (
    *("primary", "metadata", "nclx_profile", "tiling", "chroma", "pixel_aspect_ratio"),
    *("content_light_level", "mastering_display_colour_volume"),
    *("ambient_viewing_environment", "nominal_diffuse_white_luminance"),
)
_DROPPED = {
    "thumbnails": "the thumbnails",
    "depth_images": "the depth map",
    "aux": "the auxiliary images (gain maps and mattes)",
    "heif": "the camera's matrices",
    "entity_groups": "the grouping of its pictures",
}


def read(path: Path) -> Document:
    data, document = path.read_bytes(), Document(HEIC)
    kinds = dict(boxes(data)).keys()
    if b"moov" in kinds:
        raise FileError(ANIMATION)
    if has_trailer := kinds - {b"ftyp", b"meta", b"mdat", b"free"}:
        document.drop("what follows the picture (video or a maker's data)")
    file = pillow_heif.open_heif(BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(sum(each.size[0] * each.size[1] for each in file))
    for each in sorted(file, key=lambda each: not each.info["primary"]):
        info, nclx = each.info, each.info.get("nclx_profile")
        for key, words in _DROPPED.items():
            if info.get(key):
                document.drop(words)
        icc, exif, xmp = (info.get(key) for key in ("icc_profile", "exif", "xmp"))
        metadata = shared.metadata_of(icc, exif, xmp, document)
        options = {key: info[key] for key in _KEPT if key in info}
        if document.images:
            options |= _as_options(metadata)
        else:
            document.metadata = metadata
        colours = (nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None
        samples = np.asarray(each)[:, : each.size[0]]
        image = shared.image_of(samples, info["bit_depth"], Coding(options, colours or shared.SRGB))
        document.images.append(replace(image, is_premultiplied=each.premultiplied_alpha))
    if not (_is_lossless(file.info) or has_trailer):  # A trailer's offsets would be outdated.
        shared.remember(document, data, file.info.get("xmp"))
    return document


def _is_lossless(info: dict[str, Any]) -> bool:
    return info.get("nclx_profile", {}).get("matrix_coefficients") == _IDENTITY


def _as_options(metadata: Metadata) -> dict[str, Any]:
    exif = metadata.exif and b"Exif\0\0" + metadata.exif
    return {"icc_profile": metadata.icc, "exif": exif, "xmp": metadata.xmp}


def write(path: Path, document: Document) -> None:
    if source := shared.unchanged(document):
        path.write_bytes(items.with_metadata(source.data, None, source.xmp))
        return
    file = pillow_heif.HeifFile()
    for image in document.images:
        _add(file, image, document)
    first = file[0].info
    first |= _as_options(shared.metadata_to_write(document))
    file.save(
        path,
        quality=_LOSSLESS if _is_lossless(first) else _QUALITY,
        chroma=first.get("chroma", 420),
        enc_params={"preset": "fast"},
        primary_index=0,
    )


def _add(file: pillow_heif.HeifFile, image: Image, document: Document) -> None:
    samples, bits = shared.at_most(shared.upright(image, document), image, 10, document)
    mode = ("RGB" if image.colour == "RGB" else "L") + "A" * (image.alpha is not None)
    height, width = samples.shape[:2]
    added = file.add_frombytes(mode + f";{bits}" * (bits > 8), (width, height), samples.tobytes())
    options = image.native.options if image.native else {}
    added.info |= {"bit_depth": bits} | options | options.get("nclx_profile", {})
    if height * width > _TILED_ABOVE and "tiling" not in options:
        added.info["tile_size"] = _TILE
