"""What each axis of an array means."""

from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array

LETTERS = "YXSCZTI"


@dataclass(frozen=True)
class Axes:
    """A letter and a length for each axis."""

    letters: str
    shape: tuple[int, ...]

    @property
    def colours(self) -> int:
        """Samples that are denoised together: one or three, with any alpha after them."""
        return 3 if "S" in self.letters and self.length("S") >= 3 else 1

    def length(self, letter: str) -> int:
        return self.shape[self.letters.index(letter)]

    @property
    def outer(self) -> str:
        """The letters of the leading axes of `arranged`."""
        return "".join(letter for letter in self.letters if letter not in "SYX")

    def arranged(self, array: Array) -> Array:
        """A view as (..., sample, y, x), without alpha."""
        letters = self.letters
        if "S" not in letters:
            array, letters = array[None], "S" + letters
        moved = np.moveaxis(array, [letters.index(letter) for letter in "SYX"], [-3, -2, -1])
        return moved[..., : self.colours, :, :]

    def shape_along(self, letters: str) -> tuple[int, ...]:
        """The shape that varies along these axes alone, and broadcasts against the image."""
        pairs = zip(self.letters, self.shape, strict=True)
        return tuple(length if letter in letters else 1 for letter, length in pairs)
