"""A noise model in words and as JSON."""

from typing import Any

import numpy as np

from gpdenoise.noise import NoiseModel


def noise_json(noise: NoiseModel) -> dict[str, Any]:
    values = {name: np.squeeze(getattr(noise, name)).tolist() for name in noise.parameters}
    return {"kind": noise.kind, **values}


def noise_words(noise: NoiseModel) -> str:
    return "sigma " + ", ".join(f"{sigma:.3g}" for sigma in np.ravel(noise.sigma)[:4])
