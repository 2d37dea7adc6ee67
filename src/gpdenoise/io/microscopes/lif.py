"""Leica's LIF, through liffile."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from liffile import LifFile

from gpdenoise.arrays import Array
from gpdenoise.io.document import Document
from gpdenoise.io.errors import check_length
from gpdenoise.io.microscopes.scenes import Index, Scene, colour, document_of
from gpdenoise.io.opened import Opened

_SPECTRA = ("λ", "Λ")  # of emission and of excitation
_MICROMETRES, _NANOMETRES = 1e6, 1e9  # in a metre
_COLOURS = {
    name: colour(*(255 * (letter in lit) for letter in "RGB"))
    for name, lit in zip(
        ("Red", "Green", "Blue", "Cyan", "Magenta", "Yellow", "Gray"),
        ("R", "G", "B", "GB", "RB", "RG", "RGB"),
        strict=True,
    )
}


def read(path: Path, stream_above: float = math.inf) -> Document:
    opened, scenes, dropped = Opened(LifFile, path), [], []
    with opened() as file:
        for block in file.memory_blocks.values():
            check_length(block.offset + block.size, path.stat().st_size)
        for key, image in enumerate(file.images):
            is_flim = image.is_flim or (image.parent_image and image.parent_image.is_flim)
            if is_flim or len(image.sizes) < 2 or not image.memory_block.size:
                dropped.append(image.path)
                continue
            check_length(image.nbytes, image.memory_block.size)
            scenes.append(_scene(key, image))
        document = document_of(opened, scenes, stream_above, file.xml_header())
    if dropped:
        document.drop(f"what is lifetime data, a curve or empty ({', '.join(dropped)})")
    return document


stream = read


def _scene(key: int, image: Any) -> Scene:
    coords, described = image.coords, image.xml_element.findall("./Data/Image//ChannelDescription")
    steps = {
        axis: (coords[axis][1] - coords[axis][0]) * (1 if axis == "T" else _MICROMETRES)
        for axis in "XYZT"
        if axis in coords
    }
    names = list(map(str, coords.get("C", [""])))
    described.sort(key=lambda channel: int(channel.get("BytesInc")))
    colours = [_COLOURS.get(channel.get("LUTName")) for channel in described]
    is_grey = len(colours) == len(names)
    tiles = image.tilescan.tiles if "M" in image.sizes and image.tilescan else ()
    return Scene(
        image.path,
        image.sizes,
        image.dtype,
        image.frames.frame_dims,
        partial(_frame, key),
        steps,
        [{"Name": name, "Color": is_grey and colours[i]} for i, name in enumerate(names)],
        {axis: coords[axis] * _NANOMETRES for axis in _SPECTRA if axis in coords},
        places={
            ("M", at): {a: float(tile[f"pos_{a.lower()}"]) * _MICROMETRES for a in "XY"}
            for at, tile in enumerate(tiles)
        },
    )


def _frame(key: int, file: Any, index: Index) -> Array:
    return file.images[key].frame(**index)
