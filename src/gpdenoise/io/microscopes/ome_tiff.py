"""Write a new OME-TIFF. Each image's `native` has its OME fields, as tifffile names them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tifffile import TiffWriter

from gpdenoise.io import tiff_tags
from gpdenoise.io.document import Document, Format
from gpdenoise.io.streams import pages_of
from gpdenoise.io.tiff import TIFF

_CLASSIC_BYTES = 2**31
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MICROMETRES = 1e4  # in a centimetre


def _write(path: Path, document: Document) -> None:
    size = sum(image.pixels.size * image.pixels.dtype.itemsize for image in document.images)
    tags: list[tiff_tags.Tag] = []
    tiff_tags.add_history(tags, document)
    with TiffWriter(path, bigtiff=size > _CLASSIC_BYTES, ome=True) as writer:
        for image in document.images:
            fields, pixels = _as_xml_allows(image.native), image.pixels
            is_rgb = image.colour == "RGB"
            # Its own axes, whatever `--axes` called them.
            axes = fields["axes"]
            sides = [fields.get(f"PhysicalSize{axis}") for axis in "XY"]
            writer.write(
                pages_of(pixels, 2 + axes.endswith("S")),
                shape=pixels.shape,
                dtype=pixels.dtype,
                photometric="rgb" if is_rgb and axes.endswith("S") else "minisblack",
                planarconfig="contig" if axes.endswith("S") else None,
                compression="adobe_deflate",
                compressionargs={"level": 1},
                resolution=tuple(_MICROMETRES / side for side in sides) if all(sides) else None,
                resolutionunit="centimeter" if all(sides) else None,
                metadata=fields,
                extratags=tags,
                software=False,
            )
            tags = []


def _as_xml_allows(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_xml_allows(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_xml_allows, value))
    return _NOT_XML.sub("", value) if isinstance(value, str) else value


def _export(document: Document, format: Format) -> Document | None:
    return document if format is TIFF else None


OME_TIFF = replace(
    TIFF,
    name="OME-TIFF",
    write=_write,
    export=_export,
)
