"""Zarr arrays and OME-Zarr, versions 2 and 3. What is not an image is copied file by file."""

import base64
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io import ome, pyramid
from gpdenoise.io.document import Document
from gpdenoise.io.errors import FileError, check_size
from gpdenoise.io.extras import ZARR, ZARR_METADATA
from gpdenoise.io.image import UNSCALED, Image
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, Wanted, blocks_of, in_background, working_bytes

_HISTORY = "gpdenoise"
_NAMES = {"X": "x", "Y": "y", "Z": "z", "T": "t", "C": "c", "S": "rgb"}
_LETTERS = {name: letter for letter, name in _NAMES.items()} | {"time": "T", "channel": "C"}
_NEW_CHUNK_SIDE = 1024
_BLANK_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")


class _Pyramid(NamedTuple):
    levels: list[str]
    """Paths in the store, finest first."""
    axes: list[str]


def read(path: Path, stream_above: float = math.inf) -> Document:
    root = zarr.open(path.absolute(), mode="r")
    if isinstance(root, zarr.Array):
        names = getattr(root.metadata, "dimension_names", None)
        found = [_Pyramid([""], names or root.attrs.get("_ARRAY_DIMENSIONS", []))]  # type: ignore[arg-type]
    else:
        found = list({item.levels[0]: item for item in _pyramids(root)}.values())
    if not found:
        raise FileError("is a Zarr group with no OME image; give the folder of one array in it")
    arrays = [_member(root, item.levels[0]) for item in found]
    streamed = sum(map(working_bytes, arrays)) > stream_above
    document = Document(ZARR, native=[("the Zarr attributes and labels", path.absolute())])
    for array, (levels, names) in zip(arrays, found, strict=True):
        check_size(math.prod(array.shards or array.chunks))
        axes = "".join(_LETTERS.get(str(name).lower(), "I") for name in names)
        is_known = len(axes) == array.ndim and {"Y", "X"} <= set(axes)
        blank = _blank(array) if array.dtype.kind in "uif" else None
        read = array.get_basic_selection if blank is not None else partial(_read_written, array)
        stored = Stored(array.shape, array.dtype, read)
        image = plain_image(stored, streamed=streamed, axes=axes if is_known else "")
        # Levels that stand for measurements must not be stretched to another type's white.
        rescale = UNSCALED if {"scale_factor", "add_offset"} & set(array.attrs) else None
        document.images.append(replace(image, blank=blank, rescale=rescale, native=levels))
    return document


def _blank(array: Any) -> float | None:
    """The level of missing pixels. A fill value of zero is the default, and also true darkness."""
    stated = (array.attrs.get(name) for name in _BLANK_ATTRIBUTES)
    level: Any = next((level for level in stated if level is not None), array.fill_value or None)
    if isinstance(level, str):  # Xarray packs a float as eight bytes.
        level = np.frombuffer(base64.b64decode(level), "<f8")[0] if len(level) == 12 else None
    is_level = isinstance(level, int | float | np.number) and np.isfinite(level)
    return np.array(level).astype(array.dtype).item() if is_level else None


def _read_written(array: Any, region: Region) -> Array:
    """Part of an array, with a mask over the chunks that are all zero, as unwritten ones are."""
    block = array.get_basic_selection(region)
    if block.all():
        return np.ma.array(block)
    mask, parts = np.zeros(block.shape, bool), []
    for span, length, side in zip(region, array.shape, array.chunks, strict=True):
        numbers, starts = np.unique(np.arange(length)[span] // side, return_index=True)
        inside = map(slice, starts, [*starts[1:], None], strict=True)
        chunks = [slice(n * side, (n + 1) * side) for n in numbers.tolist()]
        parts.append(list(zip(inside, chunks, strict=True)))
    for part in product(*parts):
        inside, chunk = zip(*part, strict=True)
        if not block[inside].any():
            mask[inside] = block[inside].shape == array.chunks or not array[chunk].any()
    return np.ma.array(block, mask=mask)


def _member(root: Any, path: str) -> Any:
    return root[path] if path else root


def _pyramids(group: Any) -> Iterator[_Pyramid]:
    """The images in a group or below it, as in a plate. Labels are not images."""
    attributes = group.attrs.get("ome", group.attrs)
    if "labels" in attributes or "image-label" in attributes or group.basename == "labels":
        return
    for scales in attributes.get("multiscales", ()):
        axes = _axes(scales)
        yield _Pyramid(
            [group[dataset["path"]].path for dataset in scales["datasets"]],
            _axis_names(axes),
        )
    if "multiscales" not in attributes:
        for _, child in sorted(group.groups(), key=lambda member: member[0]):
            yield from _pyramids(child)


def _axes(scales: dict[str, Any]) -> Any:
    """Early versions have five fixed axes, or bare names. From 0.6 they are a system's."""
    if not (systems := scales.get("coordinateSystems")):
        return scales.get("axes", "tczyx")
    # The finest level's transformation leads to the system that has the array's own axes.
    (first, *_), by_name = scales["datasets"], {system["name"]: system for system in systems}
    output = first["coordinateTransformations"][0].get("output")
    name = output.get("name") if isinstance(output, dict) else output
    return by_name.get(name, systems[0])["axes"]


def _axis_names(axes: Any) -> list[str]:
    names = [axis if isinstance(axis, str) else axis["name"] for axis in axes]
    kinds = [None if isinstance(axis, str) else axis.get("type") for axis in axes]
    if not {"y", "x"} <= {name.lower() for name in names}:  # Any names are allowed.
        spatial = [at for at, kind in enumerate(kinds) if kind == "space"]
        for at, name in zip(reversed(spatial), "xyz", strict=False):
            names[at] = name
    return [k if k in ("time", "channel") else name for k, name in zip(kinds, names, strict=True)]


def write(path: Path, document: Document) -> None:
    if document.native:
        ((_, source),) = document.native
        _copy_around(source, path, [level for image in document.images for level in image.native])
    for image in document.images:
        samples = image.samples()
        if document.native:
            levels = [_emptied(path / level, image) for level in image.native]
        else:
            levels = [_new_array(path, image)]
        _fill(levels[0], samples)
        for fine, coarse in pairwise(levels):
            pyramid.shrink(fine, coarse, coarse.shards or coarse.chunks, image.blank)
            document.note("pyramid levels rebuilt by averaging")
    root = zarr.open(path, mode="r+")
    if document.history:
        root.attrs[_HISTORY] = [*root.attrs.get(_HISTORY, ()), str(document.history)]  # type: ignore[misc]
    if isinstance(root, zarr.Group) and root.metadata.consolidated_metadata:
        zarr.consolidate_metadata(path, zarr_format=root.metadata.zarr_format)
    # bioformats2raw keeps OME-XML beside the images.
    if (xml := path / "OME" / "METADATA.ome.xml").exists():
        retyped = samples.dtype != zarr.open_array(source / image.native[0], mode="r").dtype
        xml.write_bytes(ome.renewed(xml.read_bytes(), samples.dtype if retyped else None))


def _copy_around(source: Path, target: Path, arrays: list[str]) -> None:
    """Copy a store, less the chunks of these arrays."""
    skipped = {source / array for array in arrays}

    def fail(error: OSError) -> None:
        raise error

    for top, folders, names in os.walk(source, onerror=fail, followlinks=True):
        if Path(top) in skipped:
            folders.clear()
            names = [name for name in names if name in (*ZARR_METADATA, ".zattrs")]
        copy = target / Path(top).relative_to(source)
        copy.mkdir()
        for name in names:
            shutil.copyfile(Path(top, name), copy / name)


def _emptied(path: Path, image: Image) -> Any:
    """The array whose metadata has been copied to `path`, in the image's type."""
    old: Any = zarr.open_array(path, mode="r+")
    dtype = image.pixels.dtype
    if old.dtype == dtype:
        return old
    if old.metadata.zarr_format == 2:
        keys: Any = {"name": "v2", "separator": old.metadata.dimension_separator}
    else:
        keys = old.metadata.chunk_key_encoding
    is_nan = dtype.kind == "f" and (_blank(old) is not None or np.isnan(old.fill_value or 0))
    fill = image.blank if image.blank is not None else np.nan if is_nan else 0
    attributes = dict(old.attrs)
    if "_FillValue" in attributes:
        packed = base64.b64encode(np.array(fill, "<f8").tobytes()).decode()
        attributes["_FillValue"] = packed if dtype.kind == "f" else image.blank
    return zarr.create_array(
        path,
        shape=old.shape,
        dtype=dtype,
        fill_value=fill,
        chunks=old.chunks,
        shards=old.shards,
        compressors=old.compressors,
        attributes=attributes,
        zarr_format=old.metadata.zarr_format,
        chunk_key_encoding=keys,
        dimension_names=getattr(old.metadata, "dimension_names", None),
        overwrite=True,
    )


def _new_array(path: Path, image: Image) -> Any:
    samples, sides = image.samples(), dict.fromkeys("YXS", _NEW_CHUNK_SIDE)
    chunks = [min(sides.get(a, 1), n) for a, n in zip(image.axes, samples.shape, strict=True)]
    return zarr.create_array(
        path,
        shape=samples.shape,
        dtype=samples.dtype,
        chunks=tuple(chunks),
        fill_value=image.blank or 0,
        dimension_names=[_NAMES.get(letter) for letter in image.axes],
    )


def _fill(array: Any, samples: Any) -> None:
    # One thread writes, as blocks follow the tiles and may share a chunk.
    blocks = blocks_of(samples, Wanted(array.shards or array.chunks, in_order=False))
    for _ in in_background(lambda block: array.set_basic_selection(*block), blocks):
        pass


def comments(path: Path) -> str:
    return str(zarr.open(path, mode="r").attrs.get(_HISTORY))
