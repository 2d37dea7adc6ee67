"""Does a fitted model erase what its examples lack, or turn one thing into another?"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import gpdenoise
from training.text import font_path

from ..scoring import PEAK, add_noise, centre_crop, read_set, score
from ..tables import replace_table
from .common import PAGE, SIGMAS, Bench, save_picture

SIDE, IMAGES, FINE = 96, 8, 4
DIGIT_CELL, DIGITS_ACROSS = 16, 24
Mark = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # gives the marked image


def ink(text: str, font: str, height: float, side: int, centre: np.ndarray) -> np.ndarray:
    sheet, face = (
        Image.new("L", (side * FINE,) * 2),
        ImageFont.truetype(font_path(font), height * FINE),
    )
    ImageDraw.Draw(sheet).text(tuple(centre * FINE), text, 255, face, anchor="mm")
    return np.asarray(sheet.reduce(FINE)) / 255


def spot(height: float) -> Mark:
    def mark(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        offsets = np.indices(clean.shape).T - rng.uniform(0.3, 0.7, 2) * SIDE
        return clean + height * np.exp(-((np.linalg.norm(offsets.T, axis=0) / 4) ** 4))

    return mark


def stroke(depth: float, sway: float = 0) -> Mark:
    """From side to side, and swaying up and down by so many pixels in waves of 60."""

    def mark(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        sheet = Image.new("L", (SIDE * FINE,) * 2)
        x = np.linspace(0, SIDE, 49 if sway else 2)
        y = np.linspace(*rng.random(2) * SIDE, len(x)) + sway * np.sin(x * 2 * np.pi / 60)
        path = (np.column_stack([x, y]) * FINE).ravel().tolist()
        ImageDraw.Draw(sheet).line(path, 255, 2 * FINE, "curve")
        return clean * (1 - depth / PEAK * np.asarray(sheet.reduce(FINE)) / 255)

    return mark


def glyph(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """On a patch of paper that has been cleared for it."""
    drawn = ink(rng.choice(list("ЖЯΩψ§שع∞")), "DejaVuSans", 20, SIDE, np.full(2, SIDE / 2))
    return clean * (1 - drawn)


def cleared(clean: np.ndarray) -> np.ndarray:
    paper = clean.copy()
    centre_crop(paper, 26)[:] = PEAK
    return paper


CASES: dict[str, tuple[str, Mark]] = {
    "bright spot, 8 pixels wide, 1 σ": ("brain-mri", spot(30)),
    "bright spot, 8 pixels wide, 2 σ": ("brain-mri", spot(60)),
    "pencil stroke, 2 pixels wide, 1 σ": ("text", stroke(50)),
    "pencil stroke, 2 pixels wide, 2 σ": ("text", stroke(100)),
    "wavy stroke, 1 σ": ("text", stroke(50, sway=6)),
    "wavy stroke, 2 σ": ("text", stroke(100, sway=6)),
    "foreign glyph": ("text", glyph),
}


def run(bench: Bench) -> None:
    rows = []
    for number, (label, (name, mark)) in enumerate(CASES.items()):
        images = [centre_crop(image, SIDE) for image in bench.images(name, "test")[::-1][:IMAGES]]
        images = list(map(cleared, images)) if mark is glyph else images
        models = {"balanced": "balanced", "fitted": bench.model(name)}
        found = {k: _survival(model, images, mark, SIGMAS[name]) for k, model in models.items()}
        kept, error, widening, _ = zip(*found.values(), strict=True)
        rows.append([f"{label}: share kept", name, *(f"{share:.2f}" for share in kept)])
        rows.append(["— RMS error on it", name, *(f"{rms:.1f}" for rms in error)])
        rows.append(["— factor on std there", name, *(f"{factor:.2f}" for factor in widening)])
        marked = mark(images[-1], np.random.default_rng(len(images) - 1))
        save_picture(f"mark-{number}", {"marked": marked} | {k: v[-1] for k, v in found.items()}, 3)
    denoisers = bench.denoiser("balanced"), bench.denoiser(bench.model("text"))
    photos = [centre_crop(photo, 160) for photo in read_set(bench.data / "test" / "set12")]
    rows.append(["6 and 8 confused", "text", *(f"{_confusion(d):.1%}" for d in denoisers)])
    rows.append(["photos, dB", "text", *(f"{score(d, photos, 50):.2f}" for d in denoisers)])
    note = (
        f"Each mark is put on {IMAGES} test images, at the class's σ. The share kept is the change "
        "that the mark makes to the result, under the same noise, projected on the mark. The "
        f"{DIGITS_ACROSS**2} digits have a 10-pixel em, and are read by the nearer template. The "
        "photos are the middle 160 × 160 pixels of Set12, at σ = 50."
    )
    replace_table(PAGE, "invention", ["test", "class", "`balanced`", "fitted"], rows, note)


def _survival(
    model: gpdenoise.Model | str, images: list[np.ndarray], mark: Mark, sigma: float
) -> tuple[float, float, float, np.ndarray]:
    """The share kept, the RMS error and the widening of std on the mark, and the last result."""
    figures = []
    for index, clean in enumerate(images):
        marked = mark(clean, np.random.default_rng(index))
        without, seen = (
            gpdenoise.posterior(add_noise(image, sigma, index), sigma, model=model, workers=1)
            for image in (clean, marked)
        )
        change = marked - clean
        on_it = abs(change) > abs(change).max() / 4
        kept = np.vdot(seen.mean - without.mean, change) / np.vdot(change, change)
        widening = seen.std[on_it].mean() / without.std[on_it].mean()
        figures.append((kept, np.mean((seen.mean - marked)[on_it] ** 2), widening))
    kept, squared_error, widening = np.mean(figures, axis=0)
    return kept, squared_error**0.5, widening, seen.mean


def _confusion(denoiser: Callable[[np.ndarray, float], np.ndarray]) -> float:
    """How often a denoised digit is nearer to the other one."""
    centre = np.full(2, DIGIT_CELL / 2)
    shapes = PEAK * (1 - np.stack([ink(digit, "cmr10", 10, DIGIT_CELL, centre) for digit in "68"]))
    truth = np.random.default_rng(0).integers(2, size=(DIGITS_ACROSS,) * 2)
    page = shapes[truth].transpose(0, 2, 1, 3).reshape(DIGITS_ACROSS * DIGIT_CELL, -1)
    result = denoiser(add_noise(page, 50, 0), 50).reshape((DIGITS_ACROSS, DIGIT_CELL) * 2)
    distances = np.square(result.transpose(0, 2, 1, 3)[:, :, None] - shapes).sum(axis=(3, 4))
    return float(np.mean(distances.argmin(axis=2) != truth))
