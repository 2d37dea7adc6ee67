"""Channels and unrelated planes that each have noise of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.arrays import Array
from gpdenoise.noise.models import NoiseModel, Parameter, Seed
from gpdenoise.noise.stabilise import Stabiliser
from gpdenoise.noise.words import MOST_SHOWN, numbers


@dataclass(frozen=True, eq=False)
class Separate(NoiseModel):
    """One of several models for each plane. `index` broadcasts against the image, and says which.

    Each model's parameters are numbers, or one for each colour sample.
    """

    kind = "separate"
    parameters: ClassVar = {"index": 0}
    is_joinable = False
    recorded = ("models", "index")
    models: Sequence[NoiseModel]
    index: Parameter = field(repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.min(self.index) < 0 or np.max(self.index) >= len(self.models):
            raise ValueError(f"index is out of range; give numbers below {len(self.models)}")

    @cached_property
    def sigma(self) -> Parameter:  # type: ignore[override]
        sigmas = np.array([np.sqrt(np.mean(np.square(model.sigma))) for model in self.models])
        return sigmas[np.asarray(self.index, int)]

    @property
    def is_read_blind(self) -> bool:
        return any(model.is_read_blind for model in self.models)

    def scaled(self, strength: float) -> Self:
        return replace(self, models=tuple(model.scaled(strength) for model in self.models))

    def draw(self, clean: ArrayLike, rng: Seed = None) -> Array:
        rng, noisy = np.random.default_rng(rng), np.array(clean, np.float64)
        index = np.array(self.index, int, ndmin=noisy.ndim)
        for place in np.ndindex(index.shape):
            pairs = zip(place, index.shape, strict=True)
            plane = noisy[tuple(i if length > 1 else slice(None) for i, length in pairs)]
            plane[...] = self.models[int(index[place])].draw(plane, rng)
        return noisy

    def stabilise(self, tile: Stabiliser) -> None:
        model = self.models[int(np.ravel(self.index)[0])]
        model.by_sample().stabilise(tile)

    def describe(self) -> str:
        if len(self.models) <= MOST_SHOWN:
            return "; ".join(f"plane {i}: {m.describe()}" for i, m in enumerate(self.models, 1))
        kinds = ", ".join(sorted({model.kind for model in self.models}))
        return f"{kinds} noise by plane, sigma {numbers(self.sigma)}"

    def _plain(self, name: str) -> Any:
        return [m.to_record() for m in self.models] if name == "models" else super()._plain(name)

    @classmethod
    def _from_plain(cls, fields: dict[str, Any]) -> Self:
        return cls(tuple(map(cls.from_record, fields["models"])), fields["index"])
