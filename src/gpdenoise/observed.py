"""What every step of a recipe is given."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats, Planes
from gpdenoise.grain import OCTAVES


class Observed(NamedTuple):
    """A noisy tile."""

    planes: Planes
    grain: Floats  # one row for each plane: see `gpdenoise.grain`

    @classmethod
    def white(cls, planes: Planes) -> "Observed":
        return cls(planes, np.zeros((len(planes), len(OCTAVES)), np.float32))
