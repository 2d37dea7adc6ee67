"""The public function that measures noise, and the arguments that describe it."""

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.arrays import Array
from gpdenoise.noise.measure import white_sigma
from gpdenoise.noise.models import Gaussian, NoiseModel
from gpdenoise.pipeline.axes import Axes

KINDS = ("auto", "gaussian")


def estimate_noise(image: ArrayLike, kind: str = "auto", *, axes: str | None = None) -> NoiseModel:
    """Measure an image's noise: once for each channel of a series, and for each I plane.

    The parameters are numbers, or arrays that broadcast against the image. Borders, padding,
    saturated regions and missing pixels are left out.
    """
    array = checks.as_image(image)
    return measure(array, checks.as_axes(axes, array), kind)


def measure(image: Array, axes: Axes, kind: str) -> NoiseModel:
    if kind not in KINDS:
        raise ValueError(f"noise is {kind!r}; give a noise model or one of {', '.join(KINDS)}")
    sigma = np.zeros(axes.shape_along("ICS"))
    source, measured = axes.arranged(image), axes.arranged(sigma)
    for *plane, sample in np.ndindex(measured.shape[:-2]):
        pairs = zip(plane, axes.outer, strict=True)
        series = (index if letter in "IC" else slice(None) for index, letter in pairs)
        measured[*plane, sample] = white_sigma(source[*series, sample])
    return Gaussian(sigma.item() if sigma.size == 1 else sigma)


def given_noise(sigma: ArrayLike | None, noise: NoiseModel | str | None) -> NoiseModel | str | None:
    """What the two arguments say together."""
    if not isinstance(noise, NoiseModel | str | None):
        raise TypeError(f"noise is {noise!r}; give a noise model or a kind, or use sigma")
    if sigma is not None and noise not in ("auto", None):
        raise ValueError("sigma and noise were both given; give one of them")
    return noise if sigma is None else Gaussian(sigma)  # type: ignore[arg-type]
