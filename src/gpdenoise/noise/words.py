"""A noise model in plain words."""

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.grain import amplitude
from gpdenoise.noise.correlated import Camera, Correlated
from gpdenoise.noise.models import NoiseModel, PoissonGaussian, Rician
from gpdenoise.noise.separate import Separate

_SHOWN = 4  # values or models, before a summary takes their place


def describe(model: NoiseModel) -> str:
    sigma = f"sigma {_numbers(model.sigma)}"
    if isinstance(model, Separate):
        if len(model.models) <= _SHOWN:
            return "; ".join(f"plane {i}: {describe(m)}" for i, m in enumerate(model.models, 1))
        return f"{', '.join(sorted({m.kind for m in model.models}))} noise by plane, {sigma}"
    if isinstance(model, PoissonGaussian) and np.any(model.gain):
        read = f", read noise {sigma}" if np.any(model.sigma) else ""
        offset = f", offset {_numbers(model.offset)}" if np.any(model.offset) else ""
        return (
            f"Poisson noise, which grows with brightness: gain {_numbers(model.gain)}{read}{offset}"
        )
    if not np.any(model.sigma):
        return "no noise, sigma 0"
    if isinstance(model, Correlated):
        return f"correlated noise, {sigma}, {_grain(model.grain)}"
    if isinstance(model, Camera):
        return f"camera noise, {sigma}{_by_level(model)}, {_grain(model.grain[0])}{_colour(model)}"
    return (
        f"Rician noise, {sigma}" if isinstance(model, Rician) else f"white Gaussian noise, {sigma}"
    )


def _numbers(values: ArrayLike) -> str:
    flat = np.ravel(values)
    if flat.size > _SHOWN:
        return f"{_numbers(flat.min())} to {_numbers(flat.max())}"
    return ", ".join(
        f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}" for value in flat
    )


def _grain(grain: np.ndarray) -> str:
    """A grain's width is the root of the area over which the noise is correlated."""
    width = amplitude(grain, (1, 1)).item()
    return f"in grains {width:.1f} pixels wide" if width > 1.1 else "with no grain"


def _by_level(model: Camera) -> str:
    std = np.sqrt(np.mean(model.std**2, axis=0))
    if std.max() < 1.1 * std.min():
        return ""
    weakest, strongest = (
        f"{_numbers(std[i])} at level {_numbers(model.levels[i])}"
        for i in (std.argmin(), std.argmax())
    )
    return f" ({weakest}, {strongest})"


def _colour(model: Camera) -> str:
    if len(model.std) == 1:
        return ""
    return f", {np.sum(model.std[1:] ** 2) / np.sum(model.std**2):.0%} of it in colour"
