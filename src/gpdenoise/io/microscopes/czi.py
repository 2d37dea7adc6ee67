"""Zeiss's CZI, through czifile, which stitches a scene's tiles."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from czifile import CziFile, CziImage, CziSegment

from gpdenoise.arrays import Array
from gpdenoise.io.document import Document
from gpdenoise.io.errors import FileError, check_length
from gpdenoise.io.microscopes.scenes import Index, Scene, colour, document_of
from gpdenoise.io.opened import Opened

_KEPT = ("Fluor", "EmissionWavelength", "ExcitationWavelength")
_SEGMENT_HEADER = 32  # bytes
_MICROMETRES = 1e6  # in a metre


def read(path: Path, stream_above: float = math.inf) -> Document:
    opened = Opened(CziFile, path)
    with opened() as file:
        _check_whole(file)
        found = dict(file.scenes)
        scenes = [_scene(*item) for item in found.items()]
        document = document_of(opened, scenes, stream_above, file.metadata())
        if names := {part.attachment_entry.name for part in _attachments(file)} - {"TimeStamps"}:
            document.drop(f"the attachments ({', '.join(sorted(names))})")
        if any(image.is_pyramid for image in found.values()):
            document.drop("the pyramid levels")
        if any(entry.mosaic_index > 0 for entry in file.filtered_subblock_directory):
            document.note("tiles stitched")
    return document


stream = read


def _attachments(file: CziFile) -> list[Any]:
    """The library logs a warning if it is asked for them and there are none."""
    return list(file.attachments()) if file.header.attachment_directory_position else []


def _check_whole(file: CziFile) -> None:
    header = file.header
    if any(entry.file_part for entry in file.subblock_directory):
        raise FileError("is one part of a multi-file CZI; save it as one file in ZEN")
    for start in filter(
        None,
        (header.directory_position, header.metadata_position, header.attachment_directory_position),
    ):
        check_length(start + _SEGMENT_HEADER + CziSegment(file, start).used_size, file.filesize)
    for part in (*file.subblocks(), *_attachments(file)):
        check_length(part.data_offset + part.data_size, file.filesize)
    for block in file.subblocks():
        if not (entry := block.directory_entry).compression:
            check_length(math.prod(entry.stored_shape) * entry.dtype.itemsize, block.data_size)


def _scene(key: int, image: CziImage) -> Scene:
    scales, times = image.coord_scales, list(image.coords.get("T", ()))
    steps = {a: scales[a] * (1 if a == "T" else _MICROMETRES) for a in "XYZT" if a in scales}
    starts = dict(zip(image.dims, image.start, strict=True))
    corner = {axis: starts[axis] * steps[axis] for axis in "XY" if axis in steps}
    return Scene(
        image.name,
        image.sizes,
        image.dtype,
        "YXS",
        partial(_frame, key, starts),
        steps,
        [_channel(name, fields) for name, fields in image.channels.items()],
        times=[t - times[0] for t in times] if image.coord_units.get("T") else (),
        places={("", 0): corner},
    )


def _channel(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    channel = {"Name": name} | {key: fields[key] for key in _KEPT if key in fields}
    if hexadecimal := fields.get("Color"):
        channel["Color"] = colour(*bytes.fromhex(hexadecimal[-6:]))
    return channel


def _frame(key: int, starts: Index, file: Any, index: Index) -> Array:
    return file.scenes[key](**{axis: starts[axis] + at for axis, at in index.items()}).asarray()
