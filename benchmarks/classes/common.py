"""The classes, their fitted models, and pictures of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import gpdenoise
from gpdenoise.api.fitting import fit_and_judge
from gpdenoise.fitting.classes import Outcome

from ..locations import DOCS, RUNS
from ..scoring import PEAK, Denoiser, read_set

PAGE = DOCS / "fitting.md"
OUT = RUNS / "classes"
SIGMAS = {"text": 50, "faces-aligned": 30, "faces-loose": 30, "fingerprints": 30, "brain-mri": 30}


@dataclass(frozen=True)
class Bench:
    data: Path
    workers: int | None

    def images(self, name: str, part: str) -> list[np.ndarray]:
        return read_set(self.data / "classes" / name / part)

    def fit(self, name: str) -> Outcome:
        """As a user would who knows the noise's level and gives no groups. The model is saved."""
        examples, sigma = self.images(name, "train"), SIGMAS[name]
        outcome = fit_and_judge(
            examples, None, sigma, None, "balanced", (), None, 0, self.workers, False
        )
        OUT.mkdir(parents=True, exist_ok=True)
        outcome.model.save(OUT / f"{name}.gpd")
        return outcome

    def model(self, name: str) -> gpdenoise.Model:
        path = OUT / f"{name}.gpd"
        return gpdenoise.load_model(path) if path.exists() else self.fit(name).model

    def denoiser(self, model: gpdenoise.Model | str) -> Denoiser:
        return partial(gpdenoise.denoise, model=model, workers=self.workers)


def save_picture(name: str, panels: dict[str, np.ndarray], zoom: int = 2) -> None:
    """The panels side by side, each under its title."""
    height, width = (zoom * side for side in next(iter(panels.values())).shape)
    sheet = Image.new("L", (len(panels) * (width + 6), height + 16), 255)
    for column, (title, pixels) in enumerate(panels.items()):
        panel = Image.fromarray(np.clip(pixels, 0, PEAK).round().astype(np.uint8))
        sheet.paste(panel.resize((width, height), Image.NEAREST), (column * (width + 6), 16))
        ImageDraw.Draw(sheet).text((column * (width + 6), 2), title, 0)
    OUT.mkdir(parents=True, exist_ok=True)
    sheet.save(OUT / f"{name}.png")


def decibels(scores: Sequence[float | None]) -> list[str]:
    return ["–" if score is None else f"{score:.2f}" for score in scores]
