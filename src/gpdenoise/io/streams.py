"""Arrays too large for memory: read a region at a time, and written a block at a time."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.engine.regions import Region, whole
from gpdenoise.io.errors import decoding

BlockStream = Iterator[tuple[Region, Array]]


class Wanted(NamedTuple):
    """The blocks that suit a writer."""

    unit: tuple[int, ...]
    """A block should be a whole number of these."""
    in_order: bool
    """Whether each block must follow the last in a C-ordered file."""


@dataclass(frozen=True)
class Streamed:
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Stored(Streamed):
    """An array on disk, which integers and slices read from. It can be sent to another process."""

    read: Callable[[Region], Array]

    def __getitem__(self, index: Any) -> Array:
        items = list(np.index_exp[index])
        at = items.index(...) if ... in items else len(items)
        items[at : at + 1] = [slice(None)] * (self.ndim - len(items) + (... in items))
        spans = (range(length)[item] for length, item in zip(self.shape, items, strict=True))
        region = tuple(
            slice(span, span + 1)
            if isinstance(span, int)
            else slice(span.start, span.stop, span.step)
            for span in spans
        )
        squeeze = tuple(slice(None) if isinstance(item, slice) else 0 for item in items)
        with decoding("a whole stack"):
            return self.read(region).astype(self.dtype, copy=False)[squeeze]

    def astype(self, dtype: Any) -> Stored:
        return replace(self, dtype=np.dtype(dtype))

    def masking(self, level: float) -> Stored:
        """The same array, masked wherever it has this level."""
        return replace(self, read=partial(_read_masking, self.read, level))


def _read_masking(read: Callable[[Region], Array], level: float, region: Region) -> Array:
    block = read(region)
    return np.ma.array(block, mask=block == level)


@dataclass(frozen=True)
class Produced(Streamed):
    """An array that is computed while it is written."""

    blocks: Callable[[Wanted], BlockStream]


def working_bytes(array: Any) -> int:
    """The size of an array's denoised copy."""
    return math.prod(array.shape) * result_type(array.dtype).itemsize


def blocks_of(pixels: Array | Produced, wanted: Wanted) -> BlockStream:
    if isinstance(pixels, Produced):
        return pixels.blocks(wanted)
    return iter([(whole(pixels.shape), pixels)])


def pages_of(pixels: Array | Produced, page_ndim: int) -> Iterator[Array]:
    """The arrays that span the last axes, in order."""
    page = pixels.shape[-page_ndim:]
    for _, block in blocks_of(pixels, Wanted((1,) * (pixels.ndim - page_ndim) + page, True)):
        yield from block.reshape(-1, *page)


def read_raw(
    file: Path | IO[bytes],
    offset: int,
    shape: tuple[int, ...],
    dtype: np.dtype,
    order: Literal["C", "F"],
    region: Region,
) -> Array:
    """Part of an uncompressed array. Mapping it afresh lets go of the pages that were read."""
    return np.array(np.memmap(file, dtype, "r", offset, shape, order)[region])


def ahead(submit: Callable[[Any], Any], items: Iterable[Any], depth: int) -> Iterator[Any]:
    """The result of the future that `submit` gives for each item, with `depth` more under way."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            del item  # It may be a whole image, and the next is made before this name is reused.
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def in_background(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map` on another thread, which works while this one makes an item or uses a result."""
    with ThreadPoolExecutor(1) as pool:
        yield from ahead(lambda item: pool.submit(function, item), items, 1)
