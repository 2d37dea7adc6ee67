"""The built-in `text` model, from pages rendered in the open fonts that come with Matplotlib."""

import string
from pathlib import Path

import matplotlib
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array
from gpdenoise.fitting.classes import ClassPlan
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.synthetic import log_uniform
from gpdenoise.models.model import Model, load_model
from gpdenoise.noise.models import Gaussian

_FONTS = (
    *("cmr10", "cmr10", "cmti10", "cmss10", "cmtt10", "cmb10"),
    *("STIXGeneral", "STIXGeneralItalic", "STIXGeneralBol"),
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono"),
)
_HEIGHTS = (13, 44)  # of the em, in pixels
_SIGMAS = (5, 75)
_PAGES, _SIDE = 170, 192
_FINE = 4  # pages are drawn this much larger, then reduced
_SLANT = 0.2
# Roughly as often as in English, with every letter present.
_LETTERS = list(string.ascii_lowercase + "eeeeeeeetttttaaaaaoooooiiiinnnnsssshhhrrrrddllcumfp" * 2)


def text_model(seed: int = 0) -> Model:
    """`balanced`, fitted to black print on white paper."""
    rng = np.random.default_rng(seed)
    pages = [Piece(page(_FONTS[i % len(_FONTS)], rng)[None], i) for i in range(_PAGES)]
    plan = ClassPlan(load_model("balanced"), pixels=4e6, tuning_pixels=1.2e7)

    def noise(rng: Generator) -> Gaussian:
        return Gaussian(log_uniform(rng, *_SIGMAS))

    return plan.fit(pages, np.arange(_PAGES), noise, rng).model


def page(font_name: str, rng: Generator) -> Array:
    """A square of made-up words, from 0 to 255."""
    height = _FINE * log_uniform(rng, *_HEIGHTS)
    font = ImageFont.truetype(font_path(font_name), height)
    sheet = Image.new("L", (_SIDE * _FINE,) * 2)
    draw = ImageDraw.Draw(sheet)
    for top in np.arange(-rng.uniform(0, height), sheet.height, height * rng.uniform(1.1, 1.3)):
        line = " ".join(_word(rng) for _ in range(2 + int(sheet.width / height / 2)))
        draw.text((-rng.uniform(0, height), top), line, 255, font)
    if rng.random() < 0.25 and font_name not in ("cmti10", "STIXGeneralItalic"):
        shear = (1, _SLANT, -_SLANT * sheet.height / 2, 0, 1, 0)
        sheet = sheet.transform(
            sheet.size, Image.Transform.AFFINE, shear, Image.Resampling.BILINEAR
        )
    ink = np.asarray(sheet.reduce(_FINE)) / 255
    # Printers and scanners spread the ink, and blur it, by different amounts.
    ink = gaussian_filter(ink, rng.choice([0, 0, 0, 0.5, 0.7])) * rng.uniform(1, 1.5)
    return 255 - 17 * np.round(15 * ink.clip(0, 1))  # sixteen levels keep the file small


def font_path(name: str) -> Path:
    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")


def _word(rng: Generator) -> str:
    kind, length = rng.random(), rng.integers(2, 9)
    word = "".join(rng.choice(list(string.digits) if kind < 0.06 else _LETTERS, length))
    word = word.upper() if kind > 0.97 else word.capitalize() if kind > 0.85 else word
    return word + (str(rng.choice(list("..,,,:;-()?"))) if rng.random() < 0.15 else "")
