"""Add up what denoising removed, a tile at a time, and say it in words."""

import math
from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.engine.screening import Screened
from gpdenoise.noise.words import numbers

_ROWS_READ = 16  # of a tile, at least
_ALMOST_NOTHING = 0.05  # of the roughness


class Tally(NamedTuple):
    """Sums, which add up over tiles. All but `outliers` are estimated from a sample of rows."""

    outliers: float = 0
    samples: float = 0  # that were denoised
    squared_change: float = 0
    roughness: float = 0  # the absolute steps between neighbours, before
    roughness_left: float = 0

    @classmethod
    def of_tile(cls, tile: Screened, mean: Array, core: Region) -> Tally:
        rows, columns = core
        step = max((rows.stop - rows.start) // _ROWS_READ, 1) | 1  # odd, to meet no lattice
        read = slice(None), slice(rows.start, rows.stop, step), columns
        before, after = tile.pixels[read], mean[read]
        with np.errstate(invalid="ignore", over="ignore"):
            terms = (before - after) ** 2, np.abs(np.diff(before)), np.abs(np.diff(after))
            known, paired = np.isfinite(terms[0]), np.isfinite(terms[1])
            sums = known.sum(), terms[0].sum(where=known), *(t.sum(where=paired) for t in terms[1:])
        return cls(int(tile.replaced[core].sum()), *(step * float(s) for s in sums))

    @classmethod
    def total(cls, tallies: Array | list[Tally]) -> Tally:
        return cls(*np.reshape(tallies, (-1, len(cls._fields))).sum(0).tolist())

    @property
    def rms(self) -> float:
        """Of the change, in the image's own units."""
        return math.sqrt(self.squared_change / self.samples) if self.samples else 0.0

    @property
    def share(self) -> float:
        """Of the variation from one pixel to the next, that was removed."""
        return max(1 - self.roughness_left / self.roughness, 0) if self.roughness else 0.0

    def describe(self) -> str:
        if not self.rms:
            noise = "no noise"
        elif self.share < _ALMOST_NOTHING:
            noise = f"almost nothing ({numbers(self.rms)} RMS)"
        else:
            noise = f"{self.share:.0%} of the pixel-to-pixel variation ({numbers(self.rms)} RMS)"
        count = round(self.outliers)
        if not count:
            return f"removed {noise if self.rms else 'nothing'}"
        others = "and" if self.share >= _ALMOST_NOTHING else "and otherwise"
        return f"removed {count} outlier{'s' * (count > 1)} {others} {noise}"

    def to_record(self) -> dict[str, float]:
        figures = {"rms": self.rms, "share": self.share}
        rounded = {name: float(f"{value:.4g}") for name, value in figures.items()}
        return rounded | {"outliers": round(self.outliers)}
