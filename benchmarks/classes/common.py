"""The classes, their fitted models, and pictures of results."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import gpdenoise

from ..locations import DOCS, RUNS
from ..scoring import PEAK, Denoiser, read_set

PAGE = DOCS / "fitting.md"
OUT = RUNS / "classes"
UNSEEN_TEXT = "text-unseen"
SIGMAS = {"text": 50, UNSEEN_TEXT: 50}
SIGMAS |= dict.fromkeys(["faces-aligned", "faces-loose", "fingerprints", "brain-mri"], 30)


@dataclass(frozen=True)
class Bench:
    data: Path
    workers: int | None

    def images(self, name: str, part: str) -> list[np.ndarray]:
        if name != UNSEEN_TEXT:
            return read_set(self.data / "classes" / name / part)
        pages, crops = self.images("text", "train"), self.images("text", "test")
        return crops if part == "test" else [x for page in pages for x in _without(page, crops)]

    def model(self, name: str, *, refit: bool = False) -> gpdenoise.Model:
        """Fitted as a user would who knows the noise's level and gives no groups."""
        path = OUT / f"{name}.gpd"
        if refit or not path.exists():
            examples = self.images(name, "train")
            OUT.mkdir(parents=True, exist_ok=True)
            gpdenoise.fit(examples, sigma=SIGMAS[name], workers=self.workers).save(path)
        return gpdenoise.load_model(path)

    def denoiser(self, model: gpdenoise.Model | str) -> Denoiser:
        return partial(gpdenoise.denoise, model=model, workers=self.workers)


def _without(page: np.ndarray, crops: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each text test image is a crop of a train page: the parts above and below any such crop."""
    for crop in crops:
        busiest = crop.std(axis=1).argmax()
        found = page.astype(np.uint8).tobytes().find(crop[busiest].astype(np.uint8).tobytes())
        if found >= 0:
            top = max(found // page.shape[1] - busiest, 0)
            return [part for part in (page[:top], page[top + len(crop) :]) if len(part) >= 16]
    return [page]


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
