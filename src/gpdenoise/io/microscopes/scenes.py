"""From scenes with any axes to images with OME's: time, depth, channel and the plane."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io.document import Document
from gpdenoise.io.errors import MAX_STREAMED_PIXELS, FileError, check_size
from gpdenoise.io.image import UNSCALED, Image
from gpdenoise.io.microscopes.ome_tiff import OME_TIFF
from gpdenoise.io.opened import Opened
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, working_bytes

Index = dict[str, int]
_AXES = "TZCYXS"
_MOST_IMAGES = 100_000


@dataclass(frozen=True)
class Scene:
    """A maker's image. Its axes have the maker's names, of which `_AXES` mean what they do here."""

    name: str
    sizes: Mapping[str, int]
    dtype: np.dtype
    frame_axes: Sequence[str]
    frame: Callable[[Any, Index], Array]
    """From the open file and an index along every other axis. It can be sent to a process."""
    steps: Mapping[str, float]
    """In micrometres along X, Y and Z, and in seconds along T."""
    channels: Sequence[Mapping[str, Any]] = ()
    """OME's attributes for each."""
    spectra: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The wavelengths, in nanometres, along each axis that makes more channels."""
    times: Sequence[float] = ()
    places: Mapping[tuple[str, int], Mapping[str, float]] = field(default_factory=dict)
    """Where the stage was, in micrometres, at an index along an axis of positions."""

    @property
    def channel_axes(self) -> list[str]:
        return [axis for axis in ("C", *self.spectra) if axis in self.sizes]

    def length(self, axis: str) -> int:
        if axis == "C":
            return math.prod(self.sizes[each] for each in self.channel_axes)
        return self.sizes.get(axis, 1)


def document_of(
    opened: Opened, scenes: Sequence[Scene], stream_above: float, settings: str
) -> Document:
    """Along any axis that OME lacks, such as position or angle, each index is an image.

    `settings` is the maker's own text, which is kept as a comment.
    """
    if not scenes:
        raise FileError("has no image in it")
    check_size(sum(math.prod(scene.sizes.values()) for scene in scenes), MAX_STREAMED_PIXELS)
    parts = [(scene, fixed) for scene in scenes for fixed in _parts(scene)]
    arrays = [_stored(opened, *part) for part in parts]
    streamed = sum(working_bytes(stored) for stored, _ in arrays) > stream_above
    if not streamed:
        check_size(sum(stored.size for stored, _ in arrays))
    document = Document(OME_TIFF, native=[("the microscope's metadata", None)])
    for (scene, fixed), (stored, axes) in zip(parts, arrays, strict=True):
        check_size(math.prod(scene.sizes.get(axis, 1) for axis in scene.frame_axes))
        image: Image = plain_image(stored, streamed=streamed, axes=axes)
        size = tuple(1e-6 * scene.steps[axis] for axis in "YX" if scene.steps.get(axis))
        document.images.append(
            replace(
                image,
                rescale=None if "S" in axes else UNSCALED,
                pixel_size=(size[0], size[1]) if len(size) == 2 else None,
                native=_fields(scene, fixed) | {"axes": axes},
            )
        )
    document.images[0].native["CommentAnnotation"] = settings
    return document


def _parts(scene: Scene) -> Iterator[Index]:
    others = [axis for axis in scene.sizes if axis not in (*_AXES, *scene.spectra)]
    if math.prod(scene.sizes[axis] for axis in others) > _MOST_IMAGES:
        raise FileError(f"claims over {_MOST_IMAGES:,} images; split it into parts")
    for index in np.ndindex(*(scene.sizes[axis] for axis in others)):
        yield dict(zip(others, index, strict=True))


def _stored(opened: Opened, scene: Scene, fixed: Index) -> tuple[Stored, str]:
    axes = "".join(axis for axis in _AXES if scene.length(axis) > 1 or axis in "YX")
    dtype = np.dtype(np.float32) if scene.dtype == np.float16 else scene.dtype  # OME has none.
    bare = replace(scene, places={}, times=())
    read = partial(_read_region, opened, bare, fixed, axes)
    return Stored(tuple(map(scene.length, axes)), dtype, read), axes


def _read_region(opened: Opened, scene: Scene, fixed: Index, axes: str, region: Region) -> Array:
    spans = dict(zip(axes, region, strict=True))
    wanted = {axis: range(scene.length(axis))[span] for axis, span in spans.items()}
    result = np.empty(tuple(map(len, wanted.values())), scene.dtype)
    inner = [axis for axis in scene.frame_axes if scene.sizes.get(axis, 1) > 1]
    # Channels are taken one at a time, as they may lie along several of the maker's axes.
    whole = [axis for axis in axes if axis in inner and axis != "C"]
    looped = [axis for axis in axes if axis not in whole]
    with opened() as file:
        for picked in product(*(enumerate(wanted[axis]) for axis in looped)):
            places = dict(zip(looped, picked, strict=True))
            index = fixed | {axis: at for axis, (_, at) in places.items()}
            shape = [scene.sizes[axis] for axis in scene.channel_axes]
            along = map(int, np.unravel_index(index.pop("C", 0), shape))
            index |= dict(zip(scene.channel_axes, along, strict=True))
            outer = {a: index.get(a, 0) for a in scene.sizes if a not in scene.frame_axes}
            frame = scene.frame(file, outer).reshape([scene.sizes[axis] for axis in inner])
            part = frame[tuple(spans[axis] if axis in whole else index[axis] for axis in inner)]
            order = [axis for axis in inner if axis in whole]
            target = tuple(places[axis][0] if axis in places else slice(None) for axis in axes)
            result[target] = part.transpose([order.index(axis) for axis in whole])
    return result


def _fields(scene: Scene, fixed: Index) -> dict[str, Any]:
    """tifffile's `metadata` for one image."""
    named = [f"{axis}={at}" for axis, at in fixed.items() if scene.sizes[axis] > 1]
    fields: dict[str, Any] = {"Name": " ".join([scene.name, *named]), "Channel": _channels(scene)}
    names = {axis: f"PhysicalSize{axis}" for axis in "XYZ"} | {"T": "TimeIncrement"}
    fields |= {names[a]: abs(float(n)) for a, n in scene.steps.items() if a in names and n}
    count, plane = math.prod(map(scene.length, "TZC")), {}
    if len(scene.times) == scene.length("T") > 1:
        plane["DeltaT"] = np.repeat(scene.times, count // len(scene.times)).tolist()
    for place in (scene.places.get(key, {}) for key in (("", 0), *fixed.items())):
        for axis, position in place.items():
            plane |= {f"Position{axis}": [position] * count, f"Position{axis}Unit": ["µm"] * count}
    return fields | {"Plane": plane}


def _channels(scene: Scene) -> list[dict[str, Any]]:
    count = scene.sizes.get("C", 1)
    own = scene.channels if len(scene.channels) == count else [{}] * count
    bands = [values for axis, values in scene.spectra.items() if axis in scene.sizes]
    channels = []
    for channel, *wavelengths in product(own, *bands):
        name = " ".join([channel.get("Name") or "", *(f"{n:.4g} nm" for n in wavelengths)]).strip()
        channels.append({k: v for k, v in {**channel, "Name": name}.items() if v})
    return channels


def colour(red: int, green: int, blue: int) -> int:
    """As OME packs it."""
    return int.from_bytes(bytes([red, green, blue, 255]), signed=True)
