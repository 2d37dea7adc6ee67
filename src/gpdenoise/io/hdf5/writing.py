"""Write images into a copy of their HDF5 file, or into a new one."""

import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io import pyramid
from gpdenoise.io.document import Document
from gpdenoise.io.hdf5 import finding
from gpdenoise.io.hdf5.finding import Level
from gpdenoise.io.hdf5.reading import open_to_read
from gpdenoise.io.image import Image
from gpdenoise.io.streams import Wanted, blocks_of

_HISTORY = "gpdenoise"
_NAMES = {"X": "x", "Y": "y", "Z": "z", "T": "t", "C": "c", "S": "rgb"}
_NEW_CHUNK_SIDE = 1024
_OF_SCALES = ("DIMENSION_LIST", "REFERENCE_LIST")
_IN_OWN_TYPE = ("_FillValue", "missing_value")


class _Unpadded:
    """The part of a dataset that is image."""

    def __init__(self, dataset: h5py.Dataset, shape: tuple[int, ...]) -> None:
        self._dataset, self.shape, self.dtype = dataset, shape, dataset.dtype
        self.chunks = tuple(map(min, dataset.chunks or (1,) * len(shape), shape, strict=True))

    def __getitem__(self, region: Region) -> Array:
        return self._dataset[region]

    def __setitem__(self, region: Region, block: Array) -> None:
        self._dataset[region] = block


def write(path: Path, document: Document) -> None:
    if document.native:
        shutil.copyfile(document.native[0][1], path)
    with h5py.File(path, "r+" if document.native else "w", locking=False) as file:
        dtypes = [image.pixels.dtype for image in document.images]
        if is_imaris := "ImarisDataSet" in file.attrs:  # It takes one type for all channels.
            dtypes = [np.result_type(*set(dtypes))] * len(dtypes)
        for number, (image, dtype) in enumerate(zip(document.images, dtypes, strict=True)):
            suffix = f"_{number}" * (len(dtypes) > 1)
            levels = image.native or [_new_dataset(file, f"image{suffix}", image)]
            finer, *smaller = (
                _Unpadded(_as_type(file, name, dtype), shape) for name, shape in levels
            )
            for region, block in blocks_of(image.samples(), Wanted(finer.chunks, in_order=False)):
                finer[region] = block
            for coarse in smaller:
                pyramid.shrink(finer, coarse, coarse.chunks)
                document.note("pyramid levels rebuilt by averaging")
                finer = coarse
        if is_imaris:
            document.note("the thumbnail and histograms copied unchanged")
        if document.history:
            earlier = finding.text(file.attrs.get(_HISTORY))
            file.attrs[_HISTORY] = f"{earlier}\n{document.history}".lstrip()


def _new_dataset(file: h5py.File, name: str, image: Image) -> Level:
    samples, sides = image.samples(), dict.fromkeys("YXS", _NEW_CHUNK_SIDE)
    chunks = [min(sides.get(a, 1), n) for a, n in zip(image.axes, samples.shape, strict=True)]
    dataset = file.create_dataset(
        name, samples.shape, samples.dtype, chunks=tuple(chunks), compression="gzip", shuffle=True
    )
    for axis, letter in zip(dataset.dims, image.axes, strict=True):
        axis.label = _NAMES.get(letter, "")
    if image.blank is not None:
        dataset.attrs["_FillValue"] = np.array(image.blank, samples.dtype)
    return Level(name, samples.shape)


def _as_type(file: h5py.File, name: str, dtype: np.dtype) -> h5py.Dataset:
    """The dataset, or a new one of this type under all its names, with all that it had."""
    old = file[name]
    if old.dtype.name == dtype.name:
        return old
    settings = old.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    options: dict[str, Any] = {"chunks": old.chunks, "maxshape": old.chunks and old.maxshape}
    if filters:  # A plugin's settings may hold for the old type alone.
        options |= {"compression": "gzip", "shuffle": True, "fletcher32": old.fletcher32}
    new = file.create_dataset(None, old.shape, dtype, **options)
    for key in (key for key in old.attrs if key not in _OF_SCALES):
        kind = dtype if key in _IN_OWN_TYPE else old.attrs.get_id(key).dtype
        new.attrs.create(key, old.attrs[key], dtype=kind)
    scales = [axis.values() for axis in old.dims]
    for axis, own in zip(old.dims, scales, strict=True):
        for scale in own:
            axis.detach_scale(scale)
    hard = [path for path, link in finding.links(file).items() if isinstance(link, h5py.HardLink)]
    for path in [path for path in hard if file[path] == old]:
        del file[path]
        file[path] = new
    for axis, own in zip(new.dims, scales, strict=True):
        for scale in own:
            axis.attach_scale(scale)
    return new


def comments(path: Path) -> str:
    with open_to_read(path) as file:
        return finding.text(file.attrs.get(_HISTORY))
