"""What the blind network makes of a tile with unit noise, as the noise hands it to the steps."""

from typing import NamedTuple

from gpdenoise.arrays import Array, Floats


class Opinion(NamedTuple):
    """Maps are in cells."""

    estimate: Array
    error: Floats  # its log variance
    scale: Floats  # the noise's log variance in the image's units
    trust: Floats  # from 1, down to 0 where what it found has been overruled
    gave_units: bool = False  # whether the noise was made even by its map, and not by a law
