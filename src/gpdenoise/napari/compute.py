"""Denoise a layer's pixels, whole or in part. Nothing here knows of Qt or napari."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import psutil

from gpdenoise.api import checks
from gpdenoise.api.denoising import Request, pose
from gpdenoise.arrays import Array, result_type
from gpdenoise.engine import regions
from gpdenoise.engine.problem import Solution
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.regions import Region
from gpdenoise.io import Image
from gpdenoise.io.pyramid import shrink
from gpdenoise.noise import NoiseModel

PREVIEW_SIDE = 2048
_BLOCK_SAMPLES = 2**25

Report = Callable[[float | None], None]  # takes the share that is done, if known; raises to cancel


class Pyramids(NamedTuple):
    """Each image is a list of levels, finest first."""

    mean: list[Array]
    std: list[Array]  # empty unless it was asked for
    noise: NoiseModel
    region: Region


def whole(levels: Sequence[Any], request: Request, rgb: bool, report: Report) -> Pyramids:
    """Denoise the finest level a block at a time, and rebuild the others from it."""
    data = levels[0]
    _check_memory(levels, request, rgb)
    source = _Reader(data, regions.whole(data.shape), report)
    problem, noise = pose(source, request)
    shown = [np.empty(data.shape, _shown_type(data.dtype, rgb))]
    if request.with_std:
        shown.append(np.empty(data.shape[: source.ndim - rgb], np.float32))
    blocks = list(regions.between(problem.grid.cuts(_BLOCK_SAMPLES)))
    windows = (source[problem.grid.window(block)] for block in blocks)
    solutions = problem.walk(blocks, windows, None, _as_progress(report))
    for block, solution in zip(blocks, solutions, strict=True):
        colour = _colour(data, block, problem.axes.letters) if rgb else None
        for out, part in zip(shown, _as_shown(solution, colour), strict=True):
            out[block[: out.ndim]] = part
    mean, *std = (_pyramid(image, (level.shape for level in levels[1:])) for image in shown)
    used = noise.scaled(request.strength)
    return Pyramids(mean, std[0] if std else [], used, regions.whole(data.shape))


def preview(data: Any, view: Region, request: Request, rgb: bool, report: Report) -> Pyramids:
    """The values that `whole` gives in `view`, or in the middle of a view that is too large."""
    letters = checks.as_axes(request.axes, data).letters
    if any(n > 1 for n, a in zip(regions.shape_of(view), letters, strict=True) if a not in "YXS"):
        raise ValueError("a preview shows the Y and X axes; turn the view to them, or correct axes")
    view = tuple(map(_middle, view))
    # Unrelated planes each have their own noise, so the others need not be measured.
    part = tuple(
        span if letter == "I" else slice(0, length)
        for span, letter, length in zip(view, letters, data.shape, strict=True)
    )
    source, wanted = _Reader(data, part, report), regions.within(view, part)
    problem, noise = pose(source, request)
    solution = problem.solve_region(source, wanted, progress=_as_progress(report))
    mean, *std = _as_shown(solution, _colour(data, view, letters) if rgb else None)
    return Pyramids([mean], std, noise.scaled(request.strength), view)


class _Reader:
    """A part of any array that integers and slices can read, such as Dask's or Zarr's."""

    def __init__(self, data: Any, part: Region, report: Report) -> None:
        self.shape, self.ndim, self.dtype = regions.shape_of(part), len(part), np.dtype(data.dtype)
        checks.as_image(np.broadcast_to(np.zeros((), self.dtype), self.shape), "the layer")
        self._data, self._part, self._report = data, part, report

    def __getitem__(self, index: tuple[int | slice, ...]) -> Array:
        self._report(None)  # a chance to cancel while the noise is being measured
        spans = (range(p.start, p.stop)[i] for p, i in zip(self._part, index, strict=True))
        moved = (span if isinstance(span, int) else slice(span.start, span.stop) for span in spans)
        return np.asanyarray(self._data[tuple(moved)])


def _colour(data: Any, region: Region, letters: str) -> Image:
    """A part of an RGB layer, which rounds its result as the command would."""
    origin = tuple(span.start for span in region)
    return Image(np.asarray(data[region]), letters, "RGB", origin=origin)


def _as_shown(solution: Solution, colour: Image | None) -> list[Array]:
    """The mean, and any std."""
    mean, std, _ = solution
    if colour:
        mean = colour.holding(mean).pixels
        std = None if std is None else np.sqrt(np.mean(std[..., :3] ** 2, axis=-1))
    return [mean] if std is None else [mean, std.astype(np.float32, copy=False)]


def _as_progress(report: Report) -> Progress:
    return lambda done, total: report(done / total)


def _shown_type(dtype: np.dtype, rgb: bool) -> np.dtype:
    """napari draws and saves RGB in floats as if white were 1, so RGB keeps its type."""
    return np.dtype(dtype) if rgb else result_type(np.dtype(dtype))


def _check_memory(levels: Sequence[Any], request: Request, rgb: bool) -> None:
    sample = _shown_type(levels[0].dtype, rgb).itemsize + request.with_std * 4 / (3 if rgb else 1)
    needed = sample * sum(math.prod(level.shape) for level in levels)
    if needed > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"the result needs {needed / 1e9:.1f} GB but {free / 1e9:.1f} GB is free; preview "
            "here, and give the file to the gpdenoise command, which keeps it on disk"
        )


def _pyramid(finest: Array, shapes: Iterable[tuple[int, ...]]) -> list[Array]:
    levels = [finest]
    for shape in shapes:
        levels.append(np.empty(shape[: finest.ndim], finest.dtype))
        shrink(levels[-2], levels[-1], (1,) * finest.ndim)
    return levels


def _middle(span: slice) -> slice:
    start = max(span.start, (span.start + span.stop - PREVIEW_SIDE) // 2)
    return slice(start, min(span.stop, start + PREVIEW_SIDE))
