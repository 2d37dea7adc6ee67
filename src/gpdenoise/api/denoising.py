"""The public functions that denoise."""

import os
from typing import NamedTuple

from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.api.feedback import reporting
from gpdenoise.api.measuring import given_noise, measure
from gpdenoise.arrays import Array
from gpdenoise.engine.lazy import solve_lazily
from gpdenoise.engine.problem import Problem
from gpdenoise.engine.threads import Progress, serial_blas
from gpdenoise.models.model import Model, load_model
from gpdenoise.noise.models import NoiseModel

ModelLike = str | os.PathLike[str] | Model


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
    axes: str | None = None,
    across: str | None = "Z",
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Array:
    """Remove the noise from an image.

    Parameters
    ----------
    image : array of integers or floats
        In any units. NaN, infinite and masked pixels are missing, and come back as they were.
        A Dask array gives a lazy Dask array with the same chunks; only the noise is measured now.
    sigma : number or array, optional
        The standard deviation of white Gaussian noise in the image's own units: one value, one for
        each channel, or a map. By default the noise is measured.
    noise : noise model or str
        A model from `gpdenoise.noise`, or the kind to measure. Not together with `sigma`.
    model : str, path or Model
        "fast", "balanced", "best", another built-in name, or a model made by `fit`.
    strength : float
        Scales the noise level assumed. More is smoother, and zero returns the input.
    axes : str, optional
        A letter for each axis: Y and X the plane, S colour samples (RGB, any alpha last), C
        separate channels, Z depth, T time, I unrelated planes. By default 2-D is YX, and 3-D is YXS
        for RGB or RGB with constant alpha, and IYX if the last axis is longer than 4.
    across : "Z", "T" or None
        The axis along which planes help each other: depth by default, time only when asked.
    workers : int, optional
        Threads: by default all cores, or one in a worker process. The result does not depend on it.
    progress : bool or callable
        True draws a bar on standard error. A function is called with tiles done and tiles in all.
        A Dask array is computed later, with Dask's own progress.

    Returns
    -------
    array
        The input's shape and units, never rescaled or clipped: float64 for float64 input, and
        float32 otherwise.

    Examples
    --------
    >>> noisy = np.random.default_rng(0).normal(100, 10, (64, 64))
    >>> bool(denoise(noisy).std() < 1)
    True
    """
    array, workers = checks.as_image(image), checks.as_workers(workers)
    problem, _ = pose(array, sigma, noise, model, strength, axes, across, with_std=False)
    return _solve(array, problem, workers, progress)[0]


@serial_blas()
def posterior(
    image: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    noise: NoiseModel | str = "auto",
    model: ModelLike = "balanced",
    strength: float = 1.0,
    axes: str | None = None,
    across: str | None = "Z",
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
    array, workers = checks.as_image(image), checks.as_workers(workers)
    problem, used = pose(array, sigma, noise, model, strength, axes, across, with_std=True)
    mean, std = _solve(array, problem, workers, progress)
    assert std is not None
    return Posterior(mean, std, used)


def as_model(model: ModelLike) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise TypeError(f"model is {model!r}; give a built-in name, a path or a Model")
    return model if isinstance(model, Model) else load_model(model)


def pose(
    image: Array,
    sigma: ArrayLike | None,
    noise: NoiseModel | str,
    model: ModelLike,
    strength: float,
    letters: str | None,
    across: str | None,
    with_std: bool,
) -> tuple[Problem, NoiseModel]:
    """Check the arguments and settle the noise. Only a sample of `image` is read."""
    axes, pipeline = checks.as_axes(letters, image), as_model(model)
    strength, across = checks.as_strength(strength), checks.as_across(across, axes)
    given = given_noise(sigma, noise)
    used = given if isinstance(given, NoiseModel) else measure(image, axes, given or "auto")
    used = used.scaled(strength)
    shaped = used.map_parameters(lambda parameter: checks.fitted_to(axes, parameter))
    return Problem(pipeline, axes, shaped, across, with_std), used


def _solve(
    image: Array, problem: Problem, workers: int | None, progress: bool | Progress
) -> tuple[Array, Array | None]:
    if checks.is_lazy(image):
        return solve_lazily(image, problem, workers)
    with reporting(progress, "Denoising") as report:
        return problem.solve(image, None, workers, report)
