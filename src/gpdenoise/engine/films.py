"""A few short films out of a series, and what they say of its noise and of its axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.excerpt import loaded
from gpdenoise.engine.pipeline import frame_of, read_pixels
from gpdenoise.engine.screening import screen
from gpdenoise.engine.series import joined
from gpdenoise.engine.tiling import Tiling
from gpdenoise.noise import series
from gpdenoise.noise.leftover import FEWEST_FRAMES, MOST_FRAMES, SIDE
from gpdenoise.noise.models import NoiseModel
from gpdenoise.steps.series import WINDOW, choosing, components
from gpdenoise.steps.series.scenes import SMOOTH, likeness, roughness, unevenness

_FILMS, _SIDE = 4, 128
_EVEN = 0.035  # the spread of a map that shows nothing but its own error
_STEADY = 0.92
_ALIKE, _PLAINLY_ALIKE = 0.1, 0.5
_UNEVEN = 1.2  # beyond this, pages are exposures or stains that each need their own noise


def noise_axis(axes: Axes) -> str:
    """The letter of the axis along which noise can be measured, if there is one."""
    letters = (x for x in "TZ" if x in axes.letters and axes.length(x) >= FEWEST_FRAMES)
    return next(letters, "") if min(map(axes.length, "YX")) >= SIDE else ""


def noise_across(
    image: Any, axes: Axes, fixed: dict[int, int], in_plane: Callable[[], NoiseModel]
) -> NoiseModel:
    """The noise of the planes at these indices. `in_plane` measures it in single planes.

    That is used where the frames cannot tell noise from change, and where they agree with it.
    """
    if not (letter := noise_axis(axes)):
        return in_plane()
    films = _films(image, axes, fixed, axes.letters.index(letter))
    measured = series.measure(films) if _differ_by_noise(films) else None
    if measured is None or not _are_steady(films, measured[0], is_depth=letter == "Z"):
        return in_plane()
    noise, spread = measured
    # The little that is left of a volume's own change can pass for grain.
    is_white = letter == "Z" or not noise.grain.any()
    if spread < _EVEN and is_white and noise.agrees_with(simpler := in_plane()):
        return simpler
    return noise


def shows_one_scene(image: Any, axes: Axes, axis: int) -> bool:
    """Whether each plane along an axis plainly resembles the next, in its detail and its noise."""
    if axes.shape[axis] < 3 or min(map(axes.length, "YX")) < 2 * SIDE:
        return False
    lumas = list(map(_luma, _films(image, axes, {}, axis)))
    alike, uneven = (np.median(list(map(score, lumas))) for score in (likeness, unevenness))
    return bool(alike > _PLAINLY_ALIKE and uneven < _UNEVEN)


def _differ_by_noise(films: list[Array]) -> bool:
    lumas = [luma for luma in map(_luma, films) if luma.any()]
    if not lumas:
        return False
    return max(map(likeness, lumas)) > _ALIKE and bool(
        np.median(list(map(roughness, lumas))) > SMOOTH
    )


def _are_steady(films: list[Array], noise: NoiseModel, *, is_depth: bool) -> bool:
    """Where a scene changes without end, some of the change is left over with the noise."""
    costs, moving = [], []
    for film in films:
        y, x = (slice(max(n // 2 - WINDOW // 2, 0), n // 2 + WINDOW // 2) for n in film.shape[2:])
        window, _ = joined([frame_of(frame, noise, Tiling()) for frame in film[..., y, x]])
        costs.append(choosing.costs(window, components.basis_of(window), is_depth=is_depth))
        moving.append(choosing.is_moving(window, [choosing.QUICK]))
    own, others = sum(c.components for c in costs), sum(min(c.runs, c.frames) for c in costs)
    return 2 * sum(moving) <= len(films) and own < _STEADY * others


def _luma(film: Array) -> Array:
    """In units of its finest changes, and with no holes."""
    luma = film.mean(1)
    is_known = np.isfinite(luma).all(0)
    if not is_known.any():
        return np.zeros(luma.shape, np.float32)
    luma = np.where(is_known, luma - luma[:, is_known].mean(1)[:, None, None], 0)
    unit = np.diff(np.diff(luma, axis=0), axis=1).std() / 2
    return (luma / (unit or np.inf)).astype(np.float32)


def _films(image: Any, axes: Axes, fixed: dict[int, int], along: int) -> list[Array]:
    """Each is (frame, sample, y, x). The image is touched only through integers and slices."""
    kept = [i for i, x in enumerate(axes.letters) if i == along or x in "SYX"]
    letters = "".join(axes.letters[i] for i in kept)
    indices = []
    for number in range(_FILMS):
        index: list[int | slice] = []
        for axis, (letter, length) in enumerate(zip(axes.letters, axes.shape, strict=True)):
            # Y and X take the shares in other orders, so that the films do not lie on one line.
            order = {"Y": (1, 3, 0, 2), "X": (2, 1, 0, 3)}.get(letter, range(_FILMS))
            middle = math.floor((order[number] + 0.5) / _FILMS * length)
            size = min({"S": length, "Y": _SIDE, "X": _SIDE}.get(letter, MOST_FRAMES), length)
            start = min(max(middle - size // 2, 0), length - size)
            index.append(slice(start, start + size) if axis in kept else fixed.get(axis, middle))
        if index not in indices:
            indices.append(index)
    films = []
    for index in indices:
        part = loaded(image[tuple(index)])
        frames = Axes(letters, part.shape).arranged(part)
        films.append(np.array([screen(read_pixels(frame), "auto").pixels for frame in frames]))
    return films
