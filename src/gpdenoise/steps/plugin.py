"""Any `function(image, sigma)` as an initial estimate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

import numpy as np

from gpdenoise.arrays import Array, Planes
from gpdenoise.colour import opponent_basis
from gpdenoise.parts import part
from gpdenoise.steps import Observed

Estimator = Callable[[Array, float], Array]
GROUP = "gpdenoise.estimators"
registered: dict[str, Estimator] = {}


@part("plugin")
@dataclass(frozen=True)
class Plugin:
    """Holds the name alone, which is looked up each time that the model is used."""

    name: str

    def function(self) -> Estimator:
        if self.name not in registered:
            for entry in entry_points(group=GROUP, name=self.name):
                registered[self.name] = entry.load()
        if self.name not in registered:
            raise ValueError(
                f"the estimator {self.name!r} is missing; install the package that provides it, "
                f"or call gpdenoise.estimators.register({self.name!r}, function)"
            )
        return registered[self.name]

    def __call__(self, noisy: Observed, earlier: Sequence[Planes] = ()) -> Planes:
        basis = opponent_basis(np.ones(len(noisy.planes)))
        image = np.tensordot((noisy.planes + noisy.level) * noisy.sigma, basis, (0, 0))
        shape = image.shape if len(basis) == 3 else image.shape[:2]
        result = np.asarray(self.function()(image.reshape(shape), noisy.sigma), np.float64)
        if result.shape != shape or not np.isfinite(result).all():
            raise ValueError(
                f"the estimator {self.name!r} must return finite values of shape {shape}, "
                f"but gave {'other values' if result.shape == shape else result.shape}"
            )
        planes = np.tensordot(basis, result.reshape(image.shape), (1, 2))
        return np.ascontiguousarray(planes / noisy.sigma - noisy.level, np.float32)
