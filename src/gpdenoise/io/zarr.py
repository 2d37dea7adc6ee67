"""Zarr arrays and OME-Zarr, versions 2 and 3. What is not an image is copied file by file."""

import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import zarr

from gpdenoise.io import ome, pyramid
from gpdenoise.io.document import Document
from gpdenoise.io.errors import FileError, check_size
from gpdenoise.io.extras import ZARR, ZARR_METADATA
from gpdenoise.io.image import Image
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, Wanted, blocks_of, in_background, working_bytes

_HISTORY = "gpdenoise"
_NAMES = {"X": "x", "Y": "y", "Z": "z", "T": "t", "C": "c", "S": "rgb"}
_LETTERS = {name: letter for letter, name in _NAMES.items()} | {"time": "T", "channel": "C"}
_NEW_CHUNK_SIDE = 1024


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
        stored = Stored(array.shape, array.dtype, array.get_basic_selection)
        image = plain_image(stored, streamed=streamed, axes=axes if is_known else "")
        document.images.append(replace(image, native=levels))
    return document


def _member(root: Any, path: str) -> Any:
    return root[path] if path else root


def _pyramids(group: Any) -> Iterator[_Pyramid]:
    """The images in a group or below it, as in a plate. Labels are not images."""
    attributes = group.attrs.get("ome", group.attrs)
    if "labels" in attributes or "image-label" in attributes or group.basename == "labels":
        return
    for scales in attributes.get("multiscales", ()):
        # Early versions have five fixed axes, or bare names.
        axes = scales.get("axes", "tczyx")
        yield _Pyramid(
            [group[dataset["path"]].path for dataset in scales["datasets"]],
            [axis if isinstance(axis, str) else _axis_name(axis) for axis in axes],
        )
    if "multiscales" not in attributes:
        for _, child in sorted(group.groups(), key=lambda member: member[0]):
            yield from _pyramids(child)


def _axis_name(axis: dict[str, str]) -> str:
    return axis["type"] if axis.get("type") in ("time", "channel") else axis["name"]


def write(path: Path, document: Document) -> None:
    if document.native:
        ((_, source),) = document.native
        _copy_around(source, path, [level for image in document.images for level in image.native])
    for image in document.images:
        samples = image.samples()
        if document.native:
            levels = [_emptied(path / level, samples.dtype) for level in image.native]
        else:
            levels = [_new_array(path, image)]
        _fill(levels[0], samples)
        for fine, coarse in pairwise(levels):
            pyramid.shrink(fine, coarse, coarse.shards or coarse.chunks)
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


def _emptied(path: Path, dtype: Any) -> Any:
    """The array whose metadata has been copied to `path`, as `dtype`."""
    old: Any = zarr.open_array(path, mode="r+")
    if old.dtype == dtype:
        return old
    if old.metadata.zarr_format == 2:
        keys: Any = {"name": "v2", "separator": old.metadata.dimension_separator}
    else:
        keys = old.metadata.chunk_key_encoding
    return zarr.create_array(
        path,
        shape=old.shape,
        dtype=dtype,
        chunks=old.chunks,
        shards=old.shards,
        compressors=old.compressors,
        attributes=dict(old.attrs),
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
        dimension_names=[_NAMES.get(letter) for letter in image.axes],
    )


def _fill(array: Any, samples: Any) -> None:
    # One thread writes, as blocks follow the tiles and may share a chunk.
    blocks = blocks_of(samples, Wanted(array.shards or array.chunks, in_order=False))
    for _ in in_background(lambda block: array.set_basic_selection(*block), blocks):
        pass


def comments(path: Path) -> str:
    return str(zarr.open(path, mode="r").attrs.get(_HISTORY))
