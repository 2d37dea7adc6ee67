"""Check the examples that `fit` is given, and read them one at a time."""

import hashlib
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.api.measuring import noise_of
from gpdenoise.arrays import Array
from gpdenoise.fitting.pieces import MOST_EXAMPLES, SMALLEST_SIDE, Piece, cut, value_range
from gpdenoise.noise.models import NoiseModel

Images = Sequence[ArrayLike] | Array

_OVERSHOOT = 2.5  # noise takes floats from 0 to 1 no higher than this
_WHITES = (1.0, 255.0, 65535.0)


class NamedImages(Sequence[Array]):
    """Examples that an error should call by a name, and not by a number."""

    @abstractmethod
    def name(self, index: int) -> str: ...


def as_pieces(
    examples: Images,
    rng: Generator,
    noisy: Images | None = None,
    noise: NoiseModel | str | None = None,
) -> list[Piece]:
    """Pieces in the first example's units.

    `noise`, a model or the kind to measure, is that of the twins, or else of the examples, which
    are clean if it is None.
    """
    count = count_of(examples, "examples")
    if noisy is not None and count_of(noisy, "noisy") != count:
        raise ValueError(f"noisy has {len(noisy)} images for {count} examples; give one for each")
    chosen = list(_distinct(examples, noisy, rng))
    white, pieces = _white(_checked(examples, 0, "examples")), []
    seen: set[int] = set()
    for index in sorted(chosen):
        image, twin = _checked(examples, index, "examples"), None
        if white and (own := _white(image)) and own != white:
            image = image * (white / own)
        if noisy is not None:
            twin = _checked(noisy, index, "noisy")
            if twin.shape != image.shape:
                raise ValueError(
                    f"{_name(noisy, index, 'noisy')} has shape {twin.shape} but "
                    f"{_name(examples, index, 'examples')} has {image.shape}; "
                    "give each example's own noisy twin, in the same order"
                )
            twin = _in_units_of(image, twin, white)
        pieces += cut(_planes(image, index, twin, noise), len(chosen), seen, rng)
    low, high = value_range(pieces)
    if low == high:
        raise ValueError("examples are all one flat level; give images with something in them")
    return pieces


def count_of(images: Any, name: str) -> int:
    if isinstance(images, np.ndarray) and (
        images.ndim < 3 or (images.ndim == 3 and images.shape[-1] <= 4)
    ):
        raise ValueError(f"{name} is one array of shape {images.shape}; give a list, as [image]")
    if isinstance(images, str | bytes) or not isinstance(images, Sequence | np.ndarray):
        raise TypeError(f"{name} is a {type(images).__name__}; give a list of arrays")
    if len(images) == 0:
        raise ValueError(f"{name} is empty; give at least one image")
    return len(images)


def as_groups(groups: Sequence[Hashable], count: int) -> Array:
    """A number for each example, which it shares with those that are related to it."""
    if isinstance(groups, str) or not hasattr(groups, "__len__") or len(groups) != count:
        raise ValueError(f"groups must be a list with one label for each of the {count} examples")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in groups])


def _name(images: Images, index: int, argument: str) -> str:
    return images.name(index) if isinstance(images, NamedImages) else f"{argument}[{index}]"


def _checked(images: Images, index: int, name: str) -> Array:
    name = _name(images, index, name)
    image = checks.as_image(images[index], name)
    if np.ma.is_masked(image) or not np.isfinite(image).all():
        raise ValueError(f"{name} has missing pixels; fill them or crop them out")
    sides = image.shape[-3:-1] if _has_samples(image) else image.shape[-2:]
    if min(sides) < SMALLEST_SIDE:
        raise ValueError(
            f"{name} has shape {image.shape}; give (y, x), (y, x, 3) or a stack of either, "
            f"at least {SMALLEST_SIDE} pixels on each side"
        )
    return np.ma.getdata(image)


def _has_samples(image: Array) -> bool:
    return image.ndim > 2 and image.shape[-1] <= 4


def _distinct(examples: Images, noisy: Images | None, rng: Generator) -> Iterator[int]:
    """The examples to use. One that is given twice counts once, so that it changes nothing."""
    seen: set[bytes] = set()
    order = np.arange(len(examples))
    if len(order) > MOST_EXAMPLES:
        rng.shuffle(order[1:])
    images, name = (examples, "examples") if noisy is None else (noisy, "noisy")
    for index in map(int, order):
        digest = hashlib.sha256(_checked(images, index, name).tobytes()).digest()
        if digest not in seen:
            seen.add(digest)
            yield index
        if len(seen) == MOST_EXAMPLES:
            return


def _white(image: Array) -> float | None:
    """Between 8 bits, 16 bits and floats from 0 to 1, white stays white."""
    if image.dtype.kind == "u" and image.itemsize <= 2:
        return 256.0**image.itemsize - 1
    return 1.0 if image.dtype.kind == "f" and image.max() <= _OVERSHOOT else None


def _in_units_of(image: Array, twin: Array, white: float | None) -> Array:
    """A twin's extremes do not tell its units, but it shows what its example shows."""
    ours, theirs = (np.abs(x, dtype=np.float32).mean() for x in (image, twin))
    if not (white and ours and theirs):
        return twin
    factors = white / np.array(_WHITES)
    return twin * factors[np.abs(np.log(factors * theirs / ours)).argmin()]


def _planes(
    image: Array, index: int, twin: Array | None, noise: NoiseModel | str | None
) -> list[Piece]:
    axes = checks.as_axes(("YXS" if _has_samples(image) else "YX").rjust(image.ndim, "Z"), image)
    clean = axes.arranged(image)
    planes = list(np.ndindex(clean.shape[:-3]))
    if twin is None and noise is None:
        return [Piece(clean[plane], index) for plane in planes]
    bound = checks.as_bound(noise_of(image if twin is None else twin, axes, noise), axes)
    twins = (None if twin is None else axes.arranged(twin)[plane] for plane in planes)
    return [Piece(clean[p], index, x, bound.plane(p)) for p, x in zip(planes, twins, strict=True)]
