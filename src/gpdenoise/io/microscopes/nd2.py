"""Nikon's ND2, through nd2."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File

from gpdenoise.arrays import Array
from gpdenoise.io.document import Document
from gpdenoise.io.errors import CUT_SHORT
from gpdenoise.io.extras import ND2
from gpdenoise.io.microscopes.scenes import Index, Scene, colour, document_of
from gpdenoise.io.opened import Opened

_FRAME = "CYXS"
_END = b"ND2 CHUNK MAP SIGNATURE 0000001!"


def read(path: Path, stream_above: float = math.inf) -> Document:
    _check_whole(path)
    opened = Opened(ND2File, path)
    with opened() as file:
        summary = "\n".join(f"{key}: {words}" for key, words in file.text_info.items())
        document = document_of(opened, [_scene(file)], stream_above, summary)
    document.drop("the events, regions, masks and other settings, but for their summary")
    return document


stream = read


def _check_whole(path: Path) -> None:
    """All but the oldest files end with the place of their index."""
    with path.open("rb") as file:
        is_indexed = re.match(ND2.signature, file.read(4))
        file.seek(max(path.stat().st_size - len(_END) - 8, 0))
        if is_indexed and file.read(len(_END)) != _END:
            raise EOFError(CUT_SHORT)


def _scene(file: ND2File) -> Scene:
    sizes, described = dict(file.sizes), getattr(file.metadata, "channels", None) or ()
    # Without a calibration, the library gives sides of one.
    calibrated = described[0].volume.axesCalibrated if described else (False,) * 3
    sides = zip("XYZ", file.voxel_size(), calibrated, strict=True)
    steps, places = {axis: side for axis, side, is_known in sides if is_known}, {}
    for loop in file.experiment:
        if loop.type == "XYPosLoop":
            stages = (point.stagePositionUm for point in loop.parameters.points)
            places = {("P", at): {"X": stage.x, "Y": stage.y} for at, stage in enumerate(stages)}
        elif loop.type == "TimeLoop":
            steps["T"] = loop.parameters.periodMs / 1000
    outer = {axis: size for axis, size in sizes.items() if axis not in _FRAME}
    return Scene(
        "Scene",
        sizes,
        file.dtype,
        _FRAME,
        partial(_frame, outer),
        steps,
        [_channel(each.channel) for each in described],
        times=_times(file, outer),
        places=places,
    )


def _channel(channel: Any) -> dict[str, Any]:
    return {
        "Name": channel.name,
        "Color": colour(*channel.color[:3]),
        "EmissionWavelength": channel.emissionLambdaNm,
        "ExcitationWavelength": channel.excitationLambdaNm,
    }


def _number(outer: Index, index: Index) -> int:
    return int(np.ravel_multi_index([index.get(axis, 0) for axis in outer], list(outer.values())))


def _times(file: ND2File, outer: Index) -> list[float]:
    """In seconds, of the first frame at each time."""
    if "T" not in outer or file.is_legacy:
        return []
    frames: list[Any] = [file.frame_metadata(_number(outer, {"T": t})) for t in range(outer["T"])]
    return [frame.channels[0].time.relativeTimeMs / 1000 for frame in frames]


def _frame(outer: Index, file: ND2File, index: Index) -> Array:
    frame = file.read_frame(_number(outer, index) if outer else 0)
    return frame[..., ::-1] if file.is_rgb else frame  # Blue is stored first.
