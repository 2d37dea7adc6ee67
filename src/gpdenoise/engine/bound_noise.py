"""A noise model that follows its image through every crop and change of layout."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.regions import Region
from gpdenoise.noise.models import NoiseModel


@dataclass(frozen=True, eq=False)
class BoundNoise:
    """The noise of an image with these axes, against which the model's parameters broadcast."""

    model: NoiseModel
    axes: Axes

    def __getitem__(self, index: tuple[int | slice, ...]) -> BoundNoise:
        """The noise of `image[index]`."""
        dropped = {axis for axis, item in enumerate(index) if not isinstance(item, slice)}
        letters = "".join(x for axis, x in enumerate(self.axes.letters) if axis not in dropped)
        return self._of(lambda image: image[index], letters)

    def plane(self, index: tuple[int, ...], window: Region = ()) -> BoundNoise:
        """The noise of one (sample, y, x) plane of `axes.arranged(image)`, or of a part of it."""
        part: tuple[int | slice, ...] = (*index, slice(None), *window)
        return self._of(lambda image: self.axes.arranged(image)[part], "SYX")

    def as_picture(self) -> BoundNoise:
        """The noise of the first plane as (y, x), or as (y, x, sample) if it is in colour."""
        plane = self.plane((0,) * len(self.axes.outer))
        if self.axes.colours == 1:
            return plane[0,]
        return plane._of(lambda image: np.moveaxis(image, 0, -1), "YXS")

    def _of(self, view: Callable[[Array], Array], letters: str) -> BoundNoise:
        def viewed(parameter: float | Array) -> Array:
            return view(np.broadcast_to(parameter, self.axes.shape))

        model = self.model.map_parameters(viewed) if self.model.parameters else self.model
        return BoundNoise(model, Axes(letters, viewed(0).shape))
