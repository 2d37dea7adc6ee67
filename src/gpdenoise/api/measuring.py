"""The public function that measures noise, and the arguments that describe it."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.api.labelled import unlabelled
from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.excerpt import excerpt
from gpdenoise.engine.films import noise_across
from gpdenoise.engine.screening.excerpts import measurable
from gpdenoise.engine.threads import serial_blas
from gpdenoise.noise import measure as measurement
from gpdenoise.noise.measure import KINDS
from gpdenoise.noise.models import Gaussian, NoiseModel
from gpdenoise.noise.separate import Separate


def estimate_noise(image: ArrayLike, kind: str = "auto", *, axes: str | None = None) -> NoiseModel:
    """Measure an image's noise: once for each channel of a series, and for each I plane.

    Borders, padding, saturated regions and missing pixels are left out. The time taken does not
    grow with the image, as a sample of bounded size is measured.

    Parameters
    ----------
    image : array of integers or floats
    kind : str
        "gaussian", "poisson", "rician", "correlated", "camera" or "local". "auto" takes one of
        the first three if the image bears it out, and otherwise "local".
    axes : str, optional
        As in `denoise`.

    Returns
    -------
    NoiseModel
        Its parameters are numbers, or arrays that broadcast against the image. Where channels or
        planes need models that cannot be joined into one, it is a `noise.Separate`.

    Examples
    --------
    >>> noise = estimate_noise(np.random.default_rng(0).normal(100, 10, (256, 256)))
    >>> noise.kind, round(noise.sigma)
    ('gaussian', 10)
    """
    bare, letters = unlabelled(image, axes)
    array = checks.as_image(bare)
    return measure(array, checks.as_axes(letters, array), kind)


def noise_of(image: Array, axes: Axes, given: NoiseModel | str | None) -> NoiseModel:
    """The model that was given, or else the image's own, of any kind that was given."""
    return given if isinstance(given, NoiseModel) else measure(image, axes, given or "auto")


def measure(image: Array, axes: Axes, kind: str) -> NoiseModel:
    if kind not in KINDS:
        raise ValueError(f"noise is {kind!r}; give a noise model or one of {', '.join(KINDS)}")
    shape, models = axes.shape_along("IC"), []
    with serial_blas():
        for place in np.ndindex(shape):
            fixed = {axis: i for axis, i in enumerate(place) if axes.letters[axis] in "IC"}
            in_plane = partial(_in_plane, image, axes, fixed, kind)
            is_free = kind == "auto"
            models.append(noise_across(image, axes, fixed, in_plane) if is_free else in_plane())
    first = models[0]
    if len(models) > 1 and not (first.is_joinable and all(m.kind == first.kind for m in models)):
        return Separate(tuple(models), np.arange(len(models)).reshape(shape))
    return _joined(models, axes)


def _in_plane(image: Array, axes: Axes, fixed: dict[int, int], kind: str) -> NoiseModel:
    return measurement.measure(measurable(excerpt(image, axes, fixed)), kind)


def _joined(models: list[NoiseModel], axes: Axes) -> NoiseModel:
    """One model whose parameters vary from plane to plane and from sample to sample."""
    joined = {}
    for name in models[0].parameters:
        values = np.zeros(axes.shape_along("ICS"))
        arranged = axes.arranged(values)
        for plane, model in zip(np.ndindex(arranged.shape[:-3]), models, strict=True):
            arranged[plane] = np.reshape(getattr(model, name), (-1, 1, 1))
        joined[name] = values.item() if values.size == 1 else values
    return models[0].replaced(joined)


def given_noise(sigma: ArrayLike | None, noise: NoiseModel | str | None) -> NoiseModel | str | None:
    """What the two arguments say together."""
    if not isinstance(noise, NoiseModel | str | None):
        raise TypeError(f"noise is {noise!r}; give a noise model or a kind, or use sigma")
    if sigma is not None and noise not in ("auto", None):
        raise ValueError("sigma and noise were both given; give one of them")
    return noise if sigma is None else Gaussian(sigma)  # type: ignore[arg-type]
