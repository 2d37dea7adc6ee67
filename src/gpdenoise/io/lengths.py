"""Pixel sizes, from the many ways in which files state them."""

import math
from typing import Any

_METRES = {
    **dict.fromkeys(("m", "meter"), 1.0),
    **dict.fromkeys(("cm", "centimeter"), 1e-2),
    **dict.fromkeys(("mm", "millimeter"), 1e-3),
    **dict.fromkeys(("um", "µm", "μm", r"\u00B5m", "micron", "microns", "micrometer"), 1e-6),
    **dict.fromkeys(("nm", "nanometer"), 1e-9),
}


def in_metres(sides: Any, unit: Any) -> tuple[float, float] | None:
    """A height and a width; None if they are missing or odd, which is no reason to fail."""
    try:
        height, width = (float(side) * _METRES[unit] for side in sides)
    except KeyError, TypeError, ValueError:
        return None
    return (height, width) if height > 0 and 0 < height * width < math.inf else None
