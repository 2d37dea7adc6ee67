"""Turn pieces of examples into noisy tiles with known answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.engine.pipeline import frame_of
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting import foreign
from gpdenoise.fitting.pieces import Piece, value_range
from gpdenoise.fitting.samples import Sample
from gpdenoise.noise.models import NoiseModel
from gpdenoise.opinion import Opinion
from gpdenoise.steps.weighing import Weighing

NoiseSource = Callable[[Generator], NoiseModel]

_MOST_DRAWS = 8  # of one piece
_TILE_OVERHEAD = 4000  # what a tile costs beyond its pixels, in pixels
_LARGEST_SIDE, _FOREIGN_SIDE = 512, 96
_CLEAN_ENOUGH = 0.05


def with_noise(
    piece: Piece, source: NoiseSource | None, rng: Generator
) -> tuple[Array, NoiseModel]:
    """A piece's twin or else a noisy copy of it, and the noise."""
    if piece.noise:
        noise = piece.noise.model
    else:
        assert source is not None
        noise = source(rng)
    return noise.draw(piece.pixels, rng) if piece.twin is None else piece.twin, noise


@dataclass(kw_only=True)
class Trial(Sample):
    piece: int
    is_foreign: bool
    blind: Opinion | None
    noise_share: float  # see `Trials.noise_share`

    def target_noise(self, channel: int) -> Floats:
        """For each pixel, an unbiased guess at the variance of the noise in `truth` itself."""
        return np.square(self.noisy.planes[channel] - self.truth[channel]) * self.noise_share

    def squared_error(self, step: int, weighing: Weighing | None = None) -> float:
        """Of one of the estimates, against the noise-free image, as `denoise` would weigh it."""
        estimate = self.estimates[step]
        if weighing and self.blind:
            estimate, _ = weighing(self.noisy.planes, estimate, self.blind, with_std=False)
        own = sum(self.target_noise(channel).sum() for channel in range(len(self.truth)))
        return float(np.square(estimate - self.truth).sum() - own)


@dataclass(frozen=True)
class Trials:
    """Pieces that have no noise of their own get it from `source`."""

    pieces: Sequence[Piece]
    source: NoiseSource | None
    tiling: Tiling

    @property
    def are_twins(self) -> bool:
        return self.pieces[0].twin is not None

    @cached_property
    def noise_share(self) -> float:
        """How much of the difference between an example and its twin is the example's own noise.

        The difference holds no signal, so it correlates with each of the two through noise alone.
        """
        own = both = 0.0
        for piece in self.pieces:
            if piece.twin is not None:
                detail, other = (np.diff(np.diff(x), axis=1) for x in (piece.pixels, piece.twin))
                own += float(np.vdot(detail, detail - other))
                both += float(np.vdot(detail - other, detail - other))
        return min(own / both, 1.0) if own > _CLEAN_ENOUGH * both else 0.0

    def drawn(self, chosen: Array, pixels: float, rng: Generator) -> list[Trial]:
        """About this many pixels of the chosen pieces. A twin gives one tile, and noise many."""
        made = []
        for _ in range(1 if self.are_twins else _MOST_DRAWS):
            for index in rng.permutation(chosen):
                made.append(self.crop(index, _LARGEST_SIDE, False, rng))
                pixels -= made[-1].truth.size + _TILE_OVERHEAD
                if pixels < 0:
                    return made
        return made

    def foreign(self, chosen: Array, pixels: float, rng: Generator) -> list[Trial]:
        """Pieces with marks on them, and as many that show something else altogether."""
        made: list[Trial] = []
        while pixels > 0:
            index = rng.choice(chosen)
            piece = self._window(index, _FOREIGN_SIDE, rng)
            made.append(self._trial(piece, index, (self._marked, self._other)[len(made) % 2], rng))
            pixels -= piece.pixels.size + _TILE_OVERHEAD
        return made

    def crop(self, index: int, side: int, is_foreign: bool, rng: Generator) -> Trial:
        """A random part of one piece, at most so wide and high. It may be marked or replaced."""
        piece = self._window(index, side, rng)
        alter = (self._marked, self._other)[rng.integers(2)] if is_foreign else None
        return self._trial(piece, index, alter, rng)

    def _window(self, index: int, most: int, rng: Generator) -> Piece:
        """A random part of a piece that needs no padding, since mirrored print is not print."""
        spans = []
        for side in self.pieces[index].pixels.shape[1:]:
            length = min(side, most) // self.tiling.multiple * self.tiling.multiple or side
            start = rng.integers(side - length + 1)
            spans.append(slice(start, start + length))
        return self.pieces[index].cropped(*spans)

    @cached_property
    def _range(self) -> tuple[float, float]:
        return value_range(self.pieces)

    def _marked(self, clean: Array, noise_std: float, rng: Generator) -> Array:
        marked = clean + foreign.marks(clean.shape[1:], noise_std, rng)
        return marked.clip(min(self._range[0], clean.min()), max(self._range[1], clean.max()))

    def _other(self, clean: Array, noise_std: float, rng: Generator) -> Array:
        black, white = self._range
        scene = black + (white - black) * foreign.scene(clean.shape, rng)
        # A noisy example's noise cannot be parted from its content, so both have to stay.
        return clean + scene - scene.mean() if self.noise_share else scene

    def _trial(
        self,
        piece: Piece,
        index: int,
        alter: Callable[[Array, float, Generator], Array] | None,
        rng: Generator,
    ) -> Trial:
        clean = piece.pixels
        noisy, noise = with_noise(piece, self.source, rng)
        if alter:
            altered = alter(clean, float(np.std(noisy - clean)), rng)
            noisy = noisy + altered - clean if self.are_twins else noise.draw(altered, rng)
            clean = altered
        frame = frame_of(noisy, noise, self.tiling)
        truth, share = frame.planes_of(clean), self.noise_share
        return Trial(
            frame.noisy,
            truth,
            piece=index,
            is_foreign=bool(alter),
            blind=frame.blind,
            noise_share=share,
        )
