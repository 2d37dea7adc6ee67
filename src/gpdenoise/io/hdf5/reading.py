"""Read the images of an HDF5 file, leaving large ones on disk."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io.document import Document
from gpdenoise.io.errors import FileError, Quoted, check_size
from gpdenoise.io.extras import HDF5
from gpdenoise.io.hdf5 import finding
from gpdenoise.io.image import UNSCALED
from gpdenoise.io.opened import Opened
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, working_bytes

open_to_read = partial(h5py.File, mode="r", locking=False)


def read(path: Path, stream_above: float = math.inf, datasets: Sequence[str] = ()) -> Document:
    opened = Opened(open_to_read, path)
    document = Document(HDF5, native=[("the other datasets and attributes", path.absolute())])
    with opened() as file:
        found = finding.images(file, datasets)
        firsts = [each.levels[0] for each in found]
        arrays = [
            Stored(shape, file[name].dtype, partial(_read_region, opened, name))
            for name, shape in firsts
        ]
        streamed = sum(map(working_bytes, arrays)) > stream_above
        if not streamed:
            check_size(sum(array.size for array in arrays))
        for each, (name, _), stored in zip(found, firsts, arrays, strict=True):
            dataset = file[name]
            if not dataset.id.get_storage_size():
                raise FileError("has no data in ", Quoted(name), ", which was never written")
            check_size(math.prod(dataset.chunks or ()))
            image = plain_image(stored, streamed=streamed, axes=each.axes)
            rescale = None if image.colour == "RGB" else UNSCALED
            document.images.append(
                replace(image, blank=_blank(dataset), rescale=rescale, native=each.levels)
            )
        if any(isinstance(link, h5py.ExternalLink) for link in finding.links(file).values()):
            document.note("links to other files kept, and what they lead to left as it is")
    return document


def _read_region(opened: Opened, name: str, region: Region) -> Array:
    with opened() as file:
        return file[name][region]


def _blank(dataset: h5py.Dataset) -> float | None:
    """As netCDF states it."""
    for key in ("_FillValue", "missing_value"):
        level = np.ravel(dataset.attrs.get(key, []))
        if level.size and level.dtype.kind in "uif" and np.isfinite(level[0]):
            return level[0].item()
    return None
