"""The options of one run, and the record of them that each output carries."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gpdenoise import io
from gpdenoise.api.denoising import Request
from gpdenoise.cli.paths import Job
from gpdenoise.models.model import built_in_names, load_model

PACKAGE = Path(__file__).parents[1]
WEIGHT_SUFFIXES = (".gpd", ".npz")
_DIGITS = 12
_LONGEST_NAME = 40
_LARGEST_HASHED = 2**28  # bytes


@dataclass(frozen=True)
class Settings:
    sigma: float | list[float] | None
    noise: Any
    """A kind to measure, or a noise model."""
    model: Any
    """A name or a path, until it is `loaded`."""
    strength: float
    axes: str | None
    across: str | None
    std: bool
    report: bool
    dtype: str | None
    workers: int | None
    overwrite: bool
    outliers: str = "auto"
    colour_strength: float | None = None
    keep_grain: float = 0.0
    datasets: tuple[str, ...] = ()
    text: str = ""
    """The version and all that decides a result. Files appear by digest, never by path."""
    arguments: tuple[str, ...] = ()
    """The options that would repeat the run, likewise without paths."""

    def loaded(self) -> Settings:
        """With the model and the text filled in, so that no other file is needed."""
        options = {name: getattr(self, name) for name in ("sigma", "noise", "axes", "dtype")} | {
            "model": Path(self.model).name,
            "strength": None if self.strength == 1 else self.strength,
            "outliers": self._chosen_outliers,
            "colour-strength": self.colour_strength,
            "keep-grain": self.keep_grain or None,
            "across": None if self.across == "auto" else self.across or "none",
        }
        chosen = (word for name in self.datasets for word in ("--dataset", name))
        arguments = (*as_arguments(options), *chosen)
        model = load_model(self.model)
        return replace(self, model=model, text=self._describe(), arguments=arguments)

    def request(self, axes: str) -> Request:
        return Request(
            axes,
            self.model,
            self.sigma,
            self.noise,
            self.strength,
            self.across,
            self.std,
            self.outliers,
            self.colour_strength,
            self.keep_grain,
        )

    def targets(self, job: Job) -> dict[str, Path]:
        return job.targets(std=self.std, report=self.report)

    @property
    def is_measured(self) -> bool:
        return self.sigma is None and isinstance(self.noise, str)

    @property
    def _chosen_outliers(self) -> str | None:
        return None if self.outliers == "auto" else self.outliers

    def _describe(self) -> str:
        model, noise = self.model, self.noise
        sigma = ",".join(map(str, self.sigma)) if isinstance(self.sigma, list) else self.sigma
        if model not in built_in_names():
            model = f"{Path(model).name[:_LONGEST_NAME]}:{_digest(Path(model))}"
        if not isinstance(noise, str):
            noise = f"{noise.kind}:{_short(json.dumps(noise.to_record()))}"
        fields = {
            "model": model,
            "weights": _weights_digest(),
            **({"noise": noise} if sigma is None else {"sigma": sigma}),
            "strength": self.strength,
            "colour_strength": self.colour_strength,
            "keep_grain": self.keep_grain or None,
            "outliers": self._chosen_outliers,
            "across": self.across or "none",
            "axes": self.axes,
            "dtype": self.dtype,
            "datasets": ",".join(self.datasets) or None,
        }
        pairs = (
            f"{name}={quote(str(value), ',:', errors='replace')}"
            for name, value in fields.items()
            if value is not None
        )
        return " ".join(["gpdenoise", version("gpdenoise"), *pairs])

    def history(self, job: Job) -> io.History:
        return io.History(self.text, key_of(self.text, job))


def key_of(settings: str, job: Job) -> str:
    """Stands for all that a result is made from."""
    return _short(settings + _digest(job.source) + job.volume)


def volume_digest(slices: Iterable[Path]) -> str:
    digests = []
    for path in slices:
        with suppress(OSError):  # It will fail, and be left out of the volume.
            digests.append(_digest(path))
    return _short(" ".join(digests))


@cache
def _weights_digest() -> str:
    """Of every fitted array in the package, from the checksums that their archives list."""
    listed = []
    for path in sorted(path for path in PACKAGE.rglob("*") if path.suffix in WEIGHT_SUFFIXES):
        with zipfile.ZipFile(path) as archive:
            listed += [(path.name, item.filename, item.CRC) for item in archive.infolist()]
    return _short(str(listed))


def as_arguments(options: dict[str, Any]) -> tuple[str, ...]:
    """Options as they are typed, less those that are unset."""

    def typed(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(typed, value))
        if isinstance(value, float | int):
            return str(value).removesuffix(".0")
        return value if isinstance(value, str) else "noise.json"

    given = ((name, value) for name, value in options.items() if value is not None)
    pairs = ((f"--{name}", typed(value)) for name, value in given)
    return tuple(word for pair in pairs if pair != ("--noise", "auto") for word in pair)


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]


def _digest(path: Path) -> str:
    """Of a file's contents; or, for a store or a vast file, of names, sizes and times."""
    if path.is_dir() or path.stat().st_size > _LARGEST_HASHED:
        parts = sorted(path.rglob("*")) if path.is_dir() else [path]
        found = ((part.relative_to(path), part.stat()) for part in parts if part.is_file())
        return _short(str([(name.as_posix(), s.st_size, s.st_mtime_ns) for name, s in found]))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
