"""A noise model as plain numbers and lists, as JSON holds them, and back."""

from typing import Any

import numpy as np

from gpdenoise.noise.correlated import Camera, Correlated
from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician
from gpdenoise.noise.separate import Separate

_BUILDERS: dict[str, tuple[Any, tuple[str, ...]]] = {
    Gaussian.kind: (Gaussian, ("sigma",)),
    PoissonGaussian.kind: (PoissonGaussian, ("gain", "sigma", "offset")),
    Rician.kind: (Rician, ("sigma",)),
    Correlated.kind: (Correlated.from_grain, ("sigma", "grain")),
    Camera.kind: (Camera, ("levels", "std", "grain")),
    Separate.kind: (
        lambda models, index: Separate(tuple(map(from_record, models)), index),
        ("models", "index"),
    ),
}


def to_record(model: NoiseModel) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": model.kind}
    for name in _BUILDERS[model.kind][1]:
        value = getattr(model, name)
        if name == "models":
            record[name] = list(map(to_record, value))
            continue
        values = np.asarray(value)
        # One value for each sample is a plain list, whatever other axes an image has.
        is_list = name in model.parameters and values.ndim and values.size == values.shape[-1]
        record[name] = (values.ravel() if is_list else values).tolist()
    return record | {"sigma": record.get("sigma", np.squeeze(model.sigma).tolist())}


def from_record(record: object) -> NoiseModel:
    kind = record.get("kind") if isinstance(record, dict) else None
    if not isinstance(record, dict) or not isinstance(kind, str) or kind not in _BUILDERS:
        raise ValueError(f"kind is {kind!r}; give one of {', '.join(_BUILDERS)}")
    build, names = _BUILDERS[kind]
    given, optional = set(record) - {"kind"}, set(names) if kind == PoissonGaussian.kind else set()
    if given - {*names, "sigma"} or set(names) - given - optional:
        raise ValueError(f"{kind} noise has {sorted(given)}; give {', '.join(names)}")
    model: NoiseModel = build(**{name: record[name] for name in names if name in record})
    return model
