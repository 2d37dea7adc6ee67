"""A fitted denoiser."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gpdenoise.atomic import written_whole
from gpdenoise.engine.pipeline import Pipeline
from gpdenoise.models import file
from gpdenoise.parts import part

BUILT_IN = Path(__file__).with_name("weights")


@part("pipeline")
@dataclass(frozen=True, eq=False, repr=False)
class Model(Pipeline):
    """Steps with all of their fitted arrays, as `fit` and `load_model` return them.

    Attributes
    ----------
    gain : float or None
        In dB over the base model, on examples that `fit` held back. None if `fit` found no gain,
        or did not make this model.
    """

    gain: float | None = field(default=None, kw_only=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained file, whole or not at all, in place of any that is there."""
        with written_whole(Path(path), overwrite=True) as temporary, temporary.open("wb") as stream:
            file.write(stream, self)

    def __repr__(self) -> str:
        return f"<Model: {', '.join(type(step).__name__ for step in self.steps)}>"


@cache
def built_in_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in BUILT_IN.glob("*.gpd")))


def load_model(name_or_path: str | os.PathLike[str]) -> Model:
    """Open a built-in model by its name, or a model file. Nothing in the file runs as code.

    Raises
    ------
    ValueError
        If there is no such model, or the file is damaged or comes from a newer gpdenoise.
    """
    if isinstance(name_or_path, str) and name_or_path in built_in_names():
        return built_in(name_or_path)
    if not Path(name_or_path).is_file():
        raise ValueError(
            f"model {str(name_or_path)!r} is neither a file nor a built-in name; "
            f"give a model file or one of {', '.join(built_in_names())}"
        )
    return _read(Path(name_or_path))


@cache
def built_in(name: str) -> Model:
    """A model that ships with gpdenoise, by its path under `BUILT_IN` without the suffix."""
    return _read(BUILT_IN / f"{name}.gpd")


def _read(path: Path) -> Model:
    with path.open("rb") as stream:
        try:
            return file.read(stream)
        except ValueError as error:
            raise ValueError(f"model {path} {error}") from error
