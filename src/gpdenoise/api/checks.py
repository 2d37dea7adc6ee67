"""Check the public functions' arguments. Each error names the argument and the remedy."""

import math
import re
import sys
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import LETTERS, Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.screening import POLICIES
from gpdenoise.noise.models import NoiseModel

_FEWEST_CHANNELS = 8  # that are likely to be a spectrum, and not separate stains


def is_lazy(image: object) -> bool:
    # No one holds a Dask array without having imported Dask.
    return "dask.array" in sys.modules and isinstance(image, sys.modules["dask.array"].Array)


def _with_masks(image: Any) -> Array:
    """An array that keeps the masks of masked arrays, in lists too, and of Astropy's classes."""
    if isinstance(image, list | tuple) and image and not np.isscalar(image[0]):
        parts = list(map(_with_masks, image))
        return np.ma.stack(parts) if any(map(np.ma.isMaskedArray, parts)) else np.asarray(parts)
    if np.ma.isMaskedArray(image):
        return image
    mask = np.ma.getmask(image)
    is_masked = isinstance(mask, np.ndarray)
    return np.ma.array(np.asarray(image), mask=mask) if is_masked else np.asarray(image)


def as_image(image: ArrayLike, name: str = "image") -> Array:
    array: Any = image if is_lazy(image) else _with_masks(image)
    if array.dtype.kind not in "iuf":
        remedy = {
            "c": "denoise its real and imaginary parts separately",
            "b": "a two-level image has no noise to remove",
        }.get(array.dtype.kind, "give an array of integers or floats")
        raise TypeError(f"{name} has type {array.dtype}; {remedy}")
    if any(map(math.isnan, array.shape)):
        raise ValueError(f"{name} has unknown chunk sizes; call its compute_chunk_sizes() first")
    if array.ndim < 2 or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; give at least one row and one column")
    return array


def as_axes(letters: str | None, image: Array) -> Axes:
    if letters is None:
        letters = _usual_letters(image)
    if not isinstance(letters, str):
        raise TypeError(f"axes is {letters!r}; give a string such as 'ZYX'")
    letters = letters.upper()
    once = letters.count("Y") == letters.count("X") == 1 and letters.count("S") <= 1
    if len(letters) != image.ndim or not once or set(letters) - set(LETTERS):
        raise ValueError(
            f"axes is {letters!r} but the image has shape {image.shape}; give one of the letters "
            f"{LETTERS} for each axis, with Y and X once each"
        )
    axes = Axes(letters, image.shape)
    if "S" in letters and axes.length("S") > 4:
        raise ValueError(
            f"axes is {letters!r}, but S is grey or RGB with any alpha, not {axes.length('S')} "
            "samples; use C for separate channels"
        )
    return axes


def _usual_letters(image: Array) -> str:
    last = image.shape[-1]
    if image.ndim == 2:
        return "YX"
    if image.ndim == 3 and (
        last == 3 or (last == 4 and image[..., 3].min() == image[..., 3].max())
    ):
        return "YXS"
    if image.ndim == 3 and last > 4:
        return "IYX"
    leading = "TZC"[-(image.ndim - 2) :].rjust(image.ndim - 2, "I")
    likely = [f"{leading}YX", f"{leading[:-1]}YXS", f"{leading[:-1]}YXC"][:: -1 if last < 5 else 1]
    raise ValueError(
        f"axes is needed for an image of shape {image.shape}; try "
        f"{' or '.join(map(repr, likely))} (S: RGB and alpha, C: separate channels)"
    )


def as_bound(noise: NoiseModel, axes: Axes) -> BoundNoise:
    return BoundNoise(noise.map_parameters(partial(_fitted_to, axes)), axes)


def _fitted_to(axes: Axes, parameter: float | Array) -> float | Array:
    """A noise parameter in a shape that broadcasts against the image."""
    if isinstance(parameter, float):
        return parameter
    shape, channel = parameter.shape, "C" if "C" in axes.letters else "S"
    if len(shape) == 1 and channel in axes.letters:
        if channel == "S" and shape[0] == axes.colours == axes.length("S") - 1:
            parameter = np.append(parameter, 0)  # for alpha
        if len(parameter) == axes.length(channel):
            return parameter.reshape(axes.shape_along(channel))
    if shape == tuple(
        n for letter, n in zip(axes.letters, axes.shape, strict=True) if letter in "YX"
    ):
        return parameter.reshape(axes.shape_along("YX"))
    whole = len(shape) == len(axes.shape)
    if shape == (1,) or (
        whole and all(n in (1, m) for n, m in zip(shape, axes.shape, strict=True))
    ):
        return parameter
    if channel in axes.letters and len(shape) > 2 and parameter.size in shape:
        return _fitted_to(axes, parameter.ravel())  # measured on these channels, with other axes
    raise ValueError(
        f"sigma has shape {shape} but the image is {axes.shape} ({axes.letters}); "
        "give one value, one for each channel, or one for each pixel"
    )


def as_across(across: str | None, axes: Axes) -> str:
    """The axes along which planes help each other: that of the frames, and then any depth."""
    if across is None:
        return ""
    if not isinstance(across, str) or not re.fullmatch("auto|[ZTC]{1,3}", across):
        raise ValueError(
            f"across is {across!r}; give 'auto', None, or some of the letters Z, T and C"
        )
    for letter, name in (("T", "time"), ("C", "channel")):
        if letter in across and letter not in axes.letters:
            raise ValueError(
                f"across is {across!r} but axes is {axes.letters!r}; name the {name} axis in axes"
            )
    lengths = {letter: axes.length(letter) for letter in "TCZ" if letter in axes.letters}
    if across == "auto":
        across = "TZ" + "C" * (lengths.get("C", 0) >= _FEWEST_CHANNELS)
    useful = [letter for letter, length in lengths.items() if letter in across and length > 1]
    # Two axes help at most: the longer of time and channels, and then depth or else the other.
    useful.sort(key=lambda letter: (letter == "Z", -lengths[letter]))
    return "".join(useful[:1] + useful[1:][-1:])


def as_strength(strength: float, name: str = "strength") -> float:
    if not isinstance(strength, Real):
        raise TypeError(f"{name} is {strength!r}; give a number, such as 1.0")
    if not 0 <= float(strength) < math.inf:
        raise ValueError(f"{name} is {strength}; give a finite number of zero or more")
    return float(strength)


def as_share(share: float, name: str) -> float:
    if not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise ValueError(f"{name} is {share!r}; give a number from 0 to 1")
    return float(share)


def as_outliers(outliers: str, strength: float, sigma: ArrayLike | None) -> str:
    if not isinstance(outliers, str) or outliers not in POLICIES:
        raise ValueError(f"outliers is {outliers!r}; give one of {', '.join(map(repr, POLICIES))}")
    # A strength or sigma of zero returns the input, unless removal is asked for by name.
    is_idle = not strength or (sigma is not None and not np.any(sigma))
    return "keep" if outliers == "auto" and is_idle else outliers


def as_workers(workers: int | None) -> int | None:
    if workers is not None and not (isinstance(workers, Integral) and workers >= 1):
        raise ValueError(f"workers is {workers!r}; give a whole number from 1, or None for all")
    return workers
