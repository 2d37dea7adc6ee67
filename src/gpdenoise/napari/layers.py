"""Between napari's layers and arrays: axes, the visible region, and where a result goes."""

from itertools import product
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image
from napari.utils.transforms import CompositeAffine

from gpdenoise.api.denoising import with_film_axis
from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.napari.compute import Pyramids

_LETTERS = {letter.lower(): letter for letter in "TZCYX"}
_LETTERS |= {"time": "T", "depth": "Z", "channel": "C"}
_PREVIEW = "gpdenoise preview"  # the key in a preview layer's metadata


def levels_of(layer: Image) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def axes_of(layer: Image, viewer: Viewer) -> str:
    """The letters that the axes' labels give. Unnamed planes may show that they are a film."""
    labels = zip(layer.axis_labels, viewer.dims.axis_labels[-layer.ndim :], strict=False)
    letters = "".join(
        _LETTERS.get(own.lower()) or _LETTERS.get(shared.lower(), "I") for own, shared in labels
    )
    if not (len(letters) == layer.ndim and letters.count("Y") == letters.count("X") == 1):
        letters = letters[:-2].translate(str.maketrans("YX", "II")).rjust(layer.ndim - 2, "I")
        letters += "YX"
    letters += "S" * layer.rgb
    # This runs on the window's thread, which must not wait for lazy data.
    is_at_hand = isinstance(layer.data, np.ndarray) and layer.data.dtype.kind in "iuf"
    return with_film_axis(layer.data, letters) if is_at_hand else letters


def visible_region(layer: Image, viewer: Viewer) -> Region:
    """The pixels of the finest level that the canvas shows, in the plane of the sliders."""
    if viewer.dims.ndisplay != 2:
        raise ValueError("a preview shows one plane; switch the viewer to 2-D")
    # A pyramid's own `corner_pixels` lag behind the camera, and reach to the chunks' edges.
    height, width = viewer.canvas.viewbox_size(viewer.layers)
    world = np.tile(viewer.dims.point, (4, 1)).astype(float)
    shown = list(viewer.dims.displayed)
    for point, corner in zip(world, product((0, height), (0, width)), strict=True):
        point[shown] = viewer.canvas_to_world(corner)[shown]
    corners = np.rint([layer.world_to_data(point) for point in world]).astype(int)
    shape = layer.data.shape
    starts, stops = corners.min(0).clip(0), np.minimum(corners.max(0) + 1, shape[: layer.ndim])
    if (starts >= stops).any():
        raise ValueError(f"{layer.name} is out of view; move to it, or choose another layer")
    region = tuple(map(slice, starts.tolist(), stops.tolist(), strict=True))
    return region + (slice(0, shape[-1]),) * layer.rgb


def is_preview(layer: Image) -> bool:
    return _PREVIEW in layer.metadata


def show(result: Pyramids, source: Image, viewer: Viewer, *, preview: bool) -> None:
    """Add a result's layers over their source, in place of any earlier preview."""
    for old in list(filter(is_preview, viewer.layers)):
        viewer.layers.remove(old)
    name = f"{source.name} {'preview' if preview else 'denoised'}"

    def add(levels: list[Array], **look: Any) -> Image:
        multiscale = len(levels) > 1
        return viewer.add_image(
            levels if multiscale else levels[0],
            multiscale=multiscale,
            metadata={"noise": result.noise} | ({_PREVIEW: True} if preview else {}),
            **_placement(source, result.region),
            **look,
        )

    look = {key: getattr(source, key) for key in ("rgb", "colormap", "gamma", "contrast_limits")}
    # Under additive blending, a preview would be summed with its source.
    blending = "translucent_no_depth" if preview else source.blending
    mean = add(result.mean, name=name, blending=blending, **look)
    mean.contrast_limits_range = source.contrast_limits_range
    if result.std:
        limits = (0, _typical_top(result.std[-1]))
        look = {"rgb": False, "colormap": "magma", "contrast_limits": limits, "visible": False}
        add(result.std, name=f"{name} std", **look)
    if not preview:
        source.visible = False
    viewer.layers.selection.active = mean


def _placement(source: Image, region: Region) -> dict[str, Any]:
    parts = {key: getattr(source, key) for key in ("scale", "translate", "rotate", "shear")}
    corner = [span.start for span in region[: source.ndim]]
    return parts | {
        "translate": CompositeAffine(**parts)(corner),
        "affine": source.affine.affine_matrix,
        "axis_labels": source.axis_labels,
        "units": source.units,
    }


def _typical_top(std: Array) -> float:
    sample = np.ma.getdata(std).flat[:: std.size // 10**5 | 1]
    positive = sample[sample > 0]
    return float(np.percentile(positive, 99.9)) if positive.size else 1.0
