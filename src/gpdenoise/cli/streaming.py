"""Denoise a stack that stays on disk, a block at a time, here or on a cluster.

A plane costs its neighbours too, so blocks must be deep; but files are read and written in wide
pieces. A slab that is both, and too large for memory, passes through scratch files in columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from gpdenoise.arrays import Array, result_type
from gpdenoise.cli.cluster import Cluster
from gpdenoise.engine import regions
from gpdenoise.engine.problem import Problem, Solution
from gpdenoise.engine.progress import Progress, shares
from gpdenoise.engine.regions import Region
from gpdenoise.engine.tally import Tally
from gpdenoise.io.spool import Spool
from gpdenoise.io.streams import BlockStream, Stored, Wanted, in_background

BLOCK_BYTES = 2**27
_PROBES = 5

Store = Callable[[Solution, Array, Region], Solution]  # casts a block, given its source and place
Slab = tuple[Region, list[Region]]  # and its columns


@dataclass(frozen=True)
class Streamer:
    source: Stored
    problem: Problem
    workers: int | None
    cluster: Cluster | None
    scratch: Path
    """The folder for nameless files."""
    tallies: list[Tally] = field(default_factory=list)
    """One for each block that has been written."""

    def probe(self) -> Array:
        """The values of a few tiles, spread through the stack and each denoised alone."""
        alone, values = replace(self.problem, across=None, with_std=False), []
        cuts = alone.grid.cuts(0)
        for share in (np.arange(_PROBES) + 0.5) / _PROBES:
            block = regions.region_at(cuts, [int(share * (len(along) - 1)) for along in cuts])
            values.append(alone.solve_region(self.source, block, self.workers).mean)
        return np.concatenate([np.ma.compressed(part) for part in values])

    def outputs(
        self, store: Store, progress: Progress
    ) -> tuple[Callable[[Wanted], BlockStream], ...]:
        """The blocks of the mean and of the std, as `store` casts them. The std waits on disk."""
        stds: list[Spool] = []

        def mean(wanted: Wanted) -> BlockStream:
            slabs = self._slabs(wanted)
            results = self._solved(slabs, wanted, store, progress)
            self.tallies.clear()
            stds[:] = [Spool(self.scratch)] if self.problem.with_std else []
            for slab, columns in slabs:
                means = Spool(self.scratch) if len(columns) > 1 else None
                for column in columns:
                    block, std, tallies = next(results)
                    self.tallies.append(Tally.total(tallies))
                    if std is not None:
                        stds[0].add(column, std)
                    if means:
                        means.add(column, block)
                    else:
                        yield column, block
                    del block, std
                if means:
                    yield from ((piece, means.read(piece)) for piece in self._pieces(slab, wanted))

        def std(wanted: Wanted) -> BlockStream:
            if not stds:
                for _ in mean(wanted):
                    pass
            spool, whole = stds.pop(), regions.whole(self.source.shape)
            yield from ((piece, spool.read(piece)) for piece in self._pieces(whole, wanted))

        return mean, std

    @property
    def _samples(self) -> float:
        # Smaller blocks keep more of a cluster's workers busy.
        return BLOCK_BYTES / result_type(self.source.dtype).itemsize / (2 if self.cluster else 1)

    def _slabs(self, wanted: Wanted) -> list[Slab]:
        grid, samples = self.problem.grid, self._samples
        cuts = grid.cuts(samples, wanted.unit, in_order=wanted.in_order)
        return [
            (slab, [slab])
            if regions.size(slab) <= 1.25 * samples
            else (slab, list(regions.between(grid.cuts(samples, within=slab))))
            for slab in regions.between(cuts)
        ]

    def _pieces(self, region: Region, wanted: Wanted) -> Iterator[Region]:
        block = regions.grown(wanted.unit, regions.shape_of(region), self._samples / 4)
        return regions.between(regions.even_cuts(block, region))

    def _solved(
        self, slabs: list[Slab], wanted: Wanted, store: Store, progress: Progress
    ) -> Iterator[Solution]:
        """The result for each column of each slab."""
        columns = [column for _, columns in slabs for column in columns]
        if not self.cluster:
            windows = in_background(lambda read: read(), self._readers(slabs, wanted))
            sources: list[Array] = []

            def noted(window: Array, column: Region) -> Array:
                sources.append(window[regions.within(column, self.problem.grid.window(column))])
                return window

            solved = self.problem.walk(
                columns, map(noted, windows, columns, strict=True), self.workers, progress
            )
            for column in columns:
                yield store(next(solved), sources.pop(0), column)
            return
        solve = partial(replace(self, cluster=None)._read_and_solve, store)
        results = self.cluster.map_in_order(solve, columns)
        for report in shares(progress, list(map(regions.size, columns))):
            yield next(results)
            report(1, 1)

    def _readers(self, slabs: list[Slab], wanted: Wanted) -> Iterator[Callable[[], Array]]:
        for slab, columns in slabs:
            read: Callable[[Region], Array] = self.source.__getitem__
            if len(columns) > 1:  # Otherwise each column would decode the same pages again.
                spool = Spool(self.scratch)
                for piece in self._pieces(self.problem.grid.window(slab), wanted):
                    spool.add(piece, read(piece))
                read = spool.read
            yield from (partial(read, self.problem.grid.window(column)) for column in columns)

    def _read_and_solve(self, store: Store, region: Region) -> Solution:
        solution = self.problem.solve_region(self.source, region, self.workers)
        return store(solution, self.source[region], region)
