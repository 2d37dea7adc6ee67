"""What the noisy frames say of which estimate will suit them."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gpdenoise.arrays import Array, Floats
from gpdenoise.grain import coefficient_variance
from gpdenoise.steps import Observed
from gpdenoise.steps.series.frames import LATTICE, cosines, mixed
from gpdenoise.steps.series.motion import explained_by_motion
from gpdenoise.steps.series.runs import LENGTH
from gpdenoise.steps.series.scenes import MOVING, SMOOTH, finest_steps, roughness

QUICK, _SLOW = 2, 12  # frames over which motion is sought
_COST_OF_NOISE = 0.3328  # the mean of log(1 + c² / 2), for c of unit variance
_COST_OF_TRACE = 1.0  # for each frame
# The greatest ratios of costs.
_STEADY, _STEADY_IF_MOVING, _SMOOTH, _UNRELATED = 0.7, 0.5, 0.79, 1.0


class Change(Enum):
    """How a scene that is not steady goes from frame to frame."""

    SMOOTH = auto()
    MOVING = auto()
    BLENDED = auto()  # as interpolated planes do, noise and all
    UNRELATED = auto()


class Costs(NamedTuple):
    """How hard a window is to describe, and so to denoise, in each of three bases."""

    components: float
    runs: float
    frames: float
    rank: int

    def is_steady(self, *, is_moving: bool) -> bool:
        if self.rank == 1 and not is_moving and self.components < 0.8 * self.frames:
            return True
        limit = _STEADY_IF_MOVING if is_moving else _STEADY
        return self.rank == 0 or self.components < limit * min(self.runs, self.frames)


def costs(window: Observed, basis: Array, *, is_depth: bool) -> Costs:
    """A concave sum over the coarser coefficients of small blocks, which is least when sparse."""
    (count, rank), coarse = basis.shape, cosines(LATTICE)[: LATTICE // 2]
    down, along = (
        np.kron(np.eye(n // LATTICE, dtype=np.float32), coarse) for n in window.planes.shape[-2:]
    )
    spectra = down @ window.planes @ along.T
    blocks = [n // len(coarse) for n in spectra.shape[-2:]]
    spectra /= np.sqrt([np.tile(coefficient_variance(g, coarse), blocks) for g in window.grain])

    def of_each(transform: Array) -> Array:
        values = mixed(transform, spectra).reshape(count, -1)
        return np.log1p(values * values / 2).mean(1)

    kept = np.column_stack([basis, np.full(count, count**-0.5)])
    own = of_each(np.column_stack([kept, linalg.null_space(kept.T)]).T)
    # The components that are dropped show what noise costs, even if its level is a little out.
    floor = own[rank + 1 :].mean() if rank + 1 < count else own.min(initial=_COST_OF_NOISE)
    # A short film must gain from all of its frames, but a volume must beat its own runs.
    run = LENGTH if is_depth else min(LENGTH, max(count // 3, 1))
    in_runs = linalg.block_diag(*(cosines(min(run, count - i)) for i in range(0, count, run)))
    totals = (own, of_each(in_runs), of_each(np.eye(count)))
    own_cost, *others = (float((total - floor).sum()) * spectra[0].size for total in totals)
    return Costs(own_cost + _COST_OF_TRACE * rank * count, *others, rank)  # type: ignore[call-arg]


def change_of(windows: Sequence[Costs], *, is_moving: bool) -> Change:
    ratio = sum(w.runs for w in windows) / max(sum(w.frames for w in windows), 1e-9)
    if is_moving or _SMOOTH <= ratio < _UNRELATED:
        return Change.MOVING
    return Change.SMOOTH if ratio < _SMOOTH else Change.UNRELATED


def is_moving(series: Observed, lags: Sequence[int] = (QUICK, _SLOW)) -> bool:
    return any(explained_by_motion(_luma_film(series), lag) > MOVING for lag in lags)


def shares_noise(series: Observed) -> bool:
    """Whether the frames are copies or blends of each other, and so differ too little."""
    film = _luma_film(series)[:32]
    noise_var = coefficient_variance(series.grain[0], cosines(2)[1:])[0, 0]
    return bool(np.mean(finest_steps(film) ** 2) < 0.7 * noise_var and roughness(film) < SMOOTH)


def _luma_film(series: Observed) -> Floats:
    luma = series.planes[..., 0, :, :]
    return luma if luma.ndim == 3 else luma[:, luma.shape[1] // 2]
