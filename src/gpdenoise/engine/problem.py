"""What is to be denoised and how, in a form that can be solved whole or a block at a time."""

from bisect import bisect, bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine import regions
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.pipeline import Pipeline
from gpdenoise.engine.regions import Cuts, Region
from gpdenoise.engine.run import run
from gpdenoise.engine.stack import REACH
from gpdenoise.engine.threads import Progress
from gpdenoise.engine.tiling import Tile
from gpdenoise.noise.models import NoiseModel


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything but the pixels. Each block gets the bits that it has in the whole."""

    pipeline: Pipeline
    axes: Axes
    noise: NoiseModel
    """For the whole image, against which its parameters broadcast."""
    across: str | None
    with_std: bool

    @property
    def is_stacked(self) -> bool:
        """Whether planes depend on their neighbours."""
        return bool(self.across and self.pipeline.across)

    @cached_property
    def reach(self) -> list[int]:
        """For each axis, how far beyond a block lie the pixels that it depends on."""
        reach = dict.fromkeys("YX", self.pipeline.tiling.halo) | {
            self.across: REACH * self.is_stacked
        }
        return [reach.get(letter, 0) for letter in self.axes.letters]

    @cached_property
    def _tiles(self) -> list[Tile]:
        return self.pipeline.tiling.tiles(tuple(map(self.axes.length, "YX")))

    def deepened(self, unit: Sequence[int], depth: int) -> list[int]:
        """A multiple of `unit` with at least `depth` planes: a block also solves those in reach."""
        return [
            n * -(-depth // n) if self.is_stacked and letter == self.across else n
            for letter, n in zip(self.axes.letters, unit, strict=True)
        ]

    def cuts(
        self,
        unit: Sequence[int],
        samples: float = 0,
        *,
        in_order: bool = False,
        within: Region | None = None,
    ) -> Cuts:
        """Blocks of about so many samples: whole tiles in the plane, and whole units across it.

        With `in_order`, each block follows the last in a C-ordered array.
        """
        within = within or regions.whole(self.axes.shape)
        letters, shape = self.axes.letters, regions.shape_of(within)
        least = dict.fromkeys("YXS", self.pipeline.tiling.side)
        unit = [max(n, least.get(letter, 1)) for letter, n in zip(letters, unit, strict=True)]
        block = regions.grown(unit, shape, samples)
        if in_order:
            first = next((axis for axis, length in enumerate(block) if length > 1), 0)
            block[first + 1 :] = shape[first + 1 :]
        cuts = regions.even_cuts(block, within)
        for side, axis in enumerate(map(letters.index, "YX")):
            edges = self._edges(side)
            cuts[axis] = sorted({int(edges[abs(edges - cut).argmin()]) for cut in cuts[axis]})
        return cuts

    def around(self, region: Region) -> Region:
        """The least block that holds a region."""
        return tuple(
            slice(along[bisect(along, span.start) - 1], along[bisect_left(along, span.stop)])
            for along, span in zip(self._finest_cuts, region, strict=True)
        )

    @cached_property
    def _finest_cuts(self) -> Cuts:
        cuts = self.cuts((1,) * len(self.axes.shape))
        for side, axis in enumerate(map(self.axes.letters.index, "YX")):
            cuts[axis] = self._edges(side).tolist()
        return cuts

    def _edges(self, side: int) -> Array:
        return np.unique([0, *(tile.core[side].stop for tile in self._tiles)])

    def window(self, region: Region) -> Region:
        """The pixels that a block depends on."""
        return tuple(
            slice(max(span.start - reach, 0), min(span.stop + reach, length))
            for span, reach, length in zip(region, self.reach, self.axes.shape, strict=True)
        )

    def solve(
        self,
        pixels: Array,
        region: Region | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[Array, Array | None]:
        """The mean and any std of the whole, or of one block from the pixels of its window."""
        letters, shape = self.axes.letters, self.axes.shape
        region = region or regions.whole(shape)
        window = self.window(region)
        core = regions.within(region, window)
        wanted, offsets = (
            tuple(spans[letters.index(letter)] for letter in "YX") for spans in (region, window)
        )
        tiles = [
            Tile(*(regions.within(part, offsets) for part in tile))  # type: ignore[arg-type]
            for tile in self._tiles
            if all(w.start <= c.start < w.stop for c, w in zip(tile.core, wanted, strict=True))
        ]
        depth = core[letters.index(self.across)] if self.across else None
        noise = self.noise.map_parameters(
            lambda value: np.broadcast_to(value, shape)[window] if np.ndim(value) else value
        )

        data = np.ma.getdata(pixels)[core]
        mean = np.empty(pixels.shape, result_type(pixels.dtype))
        if "S" in letters and self.axes.length("S") > self.axes.colours:
            mean[core] = data  # for the sake of alpha
        std = np.zeros(mean.shape, mean.dtype) if self.with_std else None
        run(
            self.pipeline,
            pixels,
            Axes(letters, pixels.shape),
            noise,
            mean,
            std,
            workers,
            progress,
            across=self.across,
            tiles=tiles,
            planes=None if depth is None else range(depth.start, depth.stop),
        )
        mean, std = mean[core], None if std is None else std[core]
        if isinstance(pixels, np.ma.MaskedArray):
            mask = np.ma.getmaskarray(pixels)[core]
            np.copyto(mean, data, where=mask)
            mean = np.ma.array(mean, mask=mask.copy())
            std = None if std is None else np.ma.array(std, mask=mask.copy())
        return mean, std


def result_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float64 if dtype.str[1:] == "f8" else np.float32)
