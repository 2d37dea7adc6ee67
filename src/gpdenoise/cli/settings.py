"""The options of one run, and the record of them that each output carries."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gpdenoise import io
from gpdenoise.cli.levels import noise_json
from gpdenoise.models.model import built_in_names

_DIGITS = 12
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Settings:
    sigma: float | list[float] | None
    noise: Any
    """A kind to measure, or a noise model."""
    model: str
    strength: float
    axes: str | None
    across: str | None
    std: bool
    dtype: str | None
    workers: int | None
    overwrite: bool

    @property
    def is_measured(self) -> bool:
        return self.sigma is None and isinstance(self.noise, str)

    @cached_property
    def text(self) -> str:
        """The version and all that decides a result. Files appear by digest, never by path."""
        model, noise, sigma = self.model, self.noise, self.sigma
        if model not in built_in_names():
            model = f"{Path(model).name[:_LONGEST_NAME]}:{_digest(Path(model))}"
        if not isinstance(noise, str):
            noise = f"{type(noise).__name__}:{_short(json.dumps(noise_json(noise)))}"
        if isinstance(sigma, list):
            sigma = ",".join(map(str, sigma))  # type: ignore[assignment]
        fields = {
            "model": model,
            **({"noise": noise} if sigma is None else {"sigma": sigma}),
            "strength": self.strength,
            "across": self.across or "none",
            "axes": self.axes,
            "dtype": self.dtype,
        }
        pairs = (
            f"{name}={quote(str(value), ',:', errors='replace')}"
            for name, value in fields.items()
            if value is not None
        )
        return " ".join(["gpdenoise", version("gpdenoise"), *pairs])

    def history(self, source: Path) -> io.History:
        return io.History(self.text, _short(self.text + _digest(source)))


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]


def _digest(path: Path) -> str:
    """Of a file's contents; or, as a store can be vast, of its files' names, sizes and times."""
    if path.is_dir():
        found = ((p.relative_to(path), p.stat()) for p in sorted(path.rglob("*")) if p.is_file())
        return _short(str([(p.as_posix(), s.st_size, s.st_mtime_ns) for p, s in found]))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
