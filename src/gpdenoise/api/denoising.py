"""The public functions that denoise."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.api.compiling import announce_compiling
from gpdenoise.api.labelled import labelled_like, unlabelled
from gpdenoise.api.measuring import given_noise, noise_of
from gpdenoise.api.progress_bar import reporting
from gpdenoise.arrays import Array
from gpdenoise.engine.films import shows_one_scene
from gpdenoise.engine.lazy import solve_lazily
from gpdenoise.engine.problem import Problem
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import serial_blas
from gpdenoise.models.model import Model, load_model
from gpdenoise.noise.models import NoiseModel

ModelLike = str | os.PathLike[str] | Model

announce_compiling()


@dataclass(frozen=True)
class Request:
    """The arguments of `denoise` that decide its result, and whether to give error bars."""

    axes: str | None = None
    model: ModelLike = "balanced"
    sigma: ArrayLike | None = None
    noise: NoiseModel | str = "auto"
    strength: float = 1.0
    across: str | None = "auto"
    with_std: bool = False
    outliers: str = "auto"
    colour_strength: float | None = None
    keep_grain: float = 0.0


class Posterior(NamedTuple):
    """The denoised image, its error bars, and the noise model that was used."""

    mean: Array
    std: Array
    noise: NoiseModel


@serial_blas()  # once, for both measuring and solving
def denoise(
    image: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    noise: NoiseModel | str = "auto",
    model: ModelLike = "balanced",
    strength: float = 1.0,
    colour_strength: float | None = None,
    keep_grain: float = 0.0,
    outliers: str = "auto",
    axes: str | None = None,
    across: str | None = "auto",
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Array:
    """Remove the noise from an image.

    Parameters
    ----------
    image : array of integers or floats
        In any units. NaN, infinite and masked pixels are missing, and come back as they were.
        A Dask array gives a lazy Dask array with the same chunks; only the noise is measured now.
        An `xarray.DataArray` names its own axes, and comes back with its coordinates.
    sigma : number or array, optional
        The standard deviation of white Gaussian noise in the image's own units: one value, one for
        each channel, or a map. By default the noise is measured.
    noise : noise model or str
        A model from `gpdenoise.noise`, or the kind to measure. Not together with `sigma`.
    model : str, path or Model
        "fast", "balanced", "best", another built-in name, or a model made by `fit`.
    strength : float
        Scales the noise level assumed. More is smoother, and zero returns the input.
    colour_strength : float, optional
        `strength` for an RGB image's chroma alone. A value of its own doubles the time.
    keep_grain : float
        The share of the removed luma noise that is put back, from 0 to 1.
    outliers : "auto", "keep" or "remove"
        Hot and dead pixels, impulses and cosmic rays. "auto" removes only what cannot be signal in
        this image, so stars and single molecules stay. "remove" takes any speck a pixel or so wide.
    axes : str, optional
        A letter for each axis: Y and X the plane, S colour samples (RGB, any alpha last), C
        separate channels, Z depth, T time, I unrelated planes. By default 2-D is YX, and 3-D is YXS
        for RGB or RGB with constant alpha, and IYX if the last axis is longer than 4.
    across : "auto", str or None
        The axes along which planes help each other: "Z", "T", "C", or two of them, such as "ZT".
        "auto" takes depth, time, and a channel axis of 8 or more.
    workers : int, optional
        Threads: by default all cores, or one in a worker process. The result does not depend on it.
    progress : bool or callable
        True draws a bar on standard error. A function is called with tiles done and tiles in all.
        A Dask array is computed later, with Dask's own progress.

    Returns
    -------
    array
        The input's shape and units, never rescaled or clipped: float32 where that holds every
        value of the input's type, and float64 for float64 and for integers of over 16 bits.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy).std() < 1)
    True
    """
    request = Request(
        axes, model, sigma, noise, strength, across, False, outliers, colour_strength, keep_grain
    )
    return _solve(image, request, workers, progress).mean


@serial_blas()
def posterior(
    image: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    noise: NoiseModel | str = "auto",
    model: ModelLike = "balanced",
    strength: float = 1.0,
    colour_strength: float | None = None,
    keep_grain: float = 0.0,
    outliers: str = "auto",
    axes: str | None = None,
    across: str | None = "auto",
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Posterior:
    """Denoise as `denoise` does, with the same arguments, and give error bars too.

    Returns
    -------
    Posterior
        `mean` is what `denoise` returns. `std` has its shape and units, and `mean ± 1.96 * std`
        holds the truth for about 95% of pixels; it is NaN where a pixel is missing, and zero for
        alpha. `noise` is the noise model used, after `strength`.

    Notes
    -----
    `std` describes one pixel at a time. Neighbouring errors are strongly correlated, so it cannot
    be summed, in quadrature or otherwise, over an aperture to give the error of a flux or a mean.
    It also assumes that the noise model is right.
    """
    request = Request(
        axes, model, sigma, noise, strength, across, True, outliers, colour_strength, keep_grain
    )
    return _solve(image, request, workers, progress)


def with_film_axis(image: Any, letters: str) -> str:
    """The axes, with a lone `I` as `T` if its planes plainly show one scene."""
    if letters.count("I") != 1 or "T" in letters:
        return letters
    is_film = shows_one_scene(image, checks.as_axes(letters, image), letters.index("I"))
    return letters.replace("I", "T") if is_film else letters


def as_model(model: ModelLike) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise TypeError(f"model is {model!r}; give a built-in name, a path or a Model")
    return model if isinstance(model, Model) else load_model(model)


def pose(image: Any, request: Request) -> tuple[Problem, NoiseModel]:
    """The problem, and the noise as measured or given, before `strength`.

    This checks the request, and reads only a sample of `image`, through integers and slices.
    """
    axes, model = checks.as_axes(request.axes, image), as_model(request.model)
    strength, across = checks.as_strength(request.strength), checks.as_across(request.across, axes)
    given = given_noise(request.sigma, request.noise)
    outliers = checks.as_outliers(request.outliers, strength, request.sigma)
    keep_grain = checks.as_share(request.keep_grain, "keep_grain")
    colour = strength if request.colour_strength is None else request.colour_strength
    colour = checks.as_strength(colour, "colour_strength")
    noise = noise_of(image, axes, given)
    bound = checks.as_bound(noise.scaled(strength), axes)
    is_apart = axes.colours > 1 and colour != strength
    chroma = checks.as_bound(noise.scaled(colour), axes) if is_apart else None
    return Problem(model, bound, across, request.with_std, outliers, chroma, keep_grain), noise


def _solve(
    image: ArrayLike, request: Request, workers: int | None, progress: bool | Progress
) -> Posterior:
    """Its `std` is None unless that was asked for."""
    bare, axes = unlabelled(image, request.axes)
    array, workers = checks.as_image(bare), checks.as_workers(workers)
    problem, noise = pose(array, replace(request, axes=axes))
    if checks.is_lazy(array):
        solution = solve_lazily(array, problem, workers)
    else:
        with reporting(progress, "Denoising") as report:
            solution = problem.solve(array, None, workers, report)
    mean, std = (part if part is None else labelled_like(image, part) for part in solution[:2])
    return Posterior(mean, std, noise.scaled(float(request.strength)))  # type: ignore[arg-type]
