"""Blocks of an array in a nameless file, which goes when the process does."""

import tempfile
import weakref
from pathlib import Path

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.engine.regions import Region
from gpdenoise.io.streams import read_raw


class Spool:
    """Takes blocks of one shape, and gives back regions of another."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: list[tuple[Region, int]] = []
        self._folder = folder
        self._masks: Spool | None = None

    def add(self, region: Region, block: Array) -> None:
        self._dtype = block.dtype
        self._offsets.append((region, self._file.tell()))
        self._file.write(np.ascontiguousarray(block).data)
        self._file.flush()
        if np.ma.is_masked(block):
            self._masks = self._masks or Spool(self._folder)
            self._masks.add(region, np.ma.getmaskarray(block))

    def read(self, region: Region) -> Array:
        result = np.zeros(regions.shape_of(region), self._dtype)
        for held, offset in self._offsets:
            pairs = zip(held, region, strict=True)
            shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
            if min(regions.shape_of(shared)) > 0:
                shape, part = regions.shape_of(held), regions.within(shared, held)
                result[regions.within(shared, region)] = read_raw(
                    self._file, offset, shape, self._dtype, "C", part
                )
        return np.ma.array(result, mask=self._masks.read(region)) if self._masks else result
