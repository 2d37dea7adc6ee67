"""Take an `xarray.DataArray` apart, and put a result back in its coordinates."""

import sys
from typing import Any

from gpdenoise.arrays import Array

_NAMES = {
    "Y": "y row rows height lat latitude",
    "X": "x col column columns width lon longitude",
    "Z": "z depth slice plane",
    "T": "t time frame volume direction echo",
    "C": "c channel band wavelength energy",
    "S": "s rgb rgba sample samples",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}


def is_labelled(image: object) -> bool:
    return "xarray" in sys.modules and isinstance(image, sys.modules["xarray"].DataArray)


def letters_of(names: list[str]) -> str:
    """Unknown names are unrelated planes. The plane is the last two, unless it is named."""
    letters = [_LETTERS.get(name.lower(), "I") for name in names]
    if not letters.count("Y") == letters.count("X") == 1:
        letters = ["I" if letter in "YX" else letter for letter in letters]
        unnamed = [i for i, letter in enumerate(letters) if letter == "I"]
        others = [i for i, letter in enumerate(letters) if letter != "S"]
        for i, letter in zip((unnamed if len(unnamed) > 1 else others)[-2:], "YX", strict=False):
            letters[i] = letter
    return "".join(letters)


def unlabelled(image: Any, axes: str | None) -> tuple[Any, str | None]:
    """Any image's bare array and axes."""
    if not is_labelled(image):
        return image, axes
    named = letters_of(list(map(str, image.dims)))
    if "S" in named and image.shape[named.index("S")] > 4:  # samples of a data set, not of a pixel
        named = named.replace("S", "I")
    is_named = any(str(name).lower() in _LETTERS for name in image.dims)
    return image.data, named if axes is None and is_named else axes


def labelled_like(image: Any, values: Array) -> Any:
    """The encoding is dropped, as it might pack the result into the input's integers."""
    return image.copy(deep=False, data=values).drop_encoding() if is_labelled(image) else values
