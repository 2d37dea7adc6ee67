"""Check the report's verdict against real pairs, and write the table of docs/report.md."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gpdenoise
from gpdenoise import io
from gpdenoise.api.denoising import Request
from gpdenoise.noise import NoiseModel
from gpdenoise.report import evidence, residual, verdict
from gpdenoise.report.excerpts import Crop

from .locations import DOCS, argument_parser
from .scoring import centre_crop
from .tables import replace_table

SETS = ("cc15", "polyu-canon", "phones", "confocal", "widefield", "low-light")
ON_ANOTHER_SCALE = ("widefield", "low-light")
STRENGTHS = (0.3, 0.6, 1, 1.5, 3)
MOST_OF_A_SET, SIDE = 8, 256
LOSSES = {"under 0.5 dB": 0.5, "0.5 to 1 dB": 1, "1 to 2 dB": 2, "over 2 dB": np.inf}


def pairs(data: Path) -> Iterator[tuple[Path, np.ndarray, np.ndarray]]:
    for name in SETS:
        paths = sorted((data / "real" / name / "noisy").iterdir())
        for path in paths[:: -(-len(paths) // MOST_OF_A_SET)]:
            twins = (io.read(path.parents[1] / kind / path.name) for kind in ("noisy", "clean"))
            yield path, *(centre_crop(t.images[0].pixels, SIDE).astype(float) for t in twins)


def error_in_db(result: np.ndarray, clean: np.ndarray, *, rescale: bool) -> float:
    if rescale:
        result = np.polyval(np.polyfit(result.ravel(), clean.ravel(), 1), result)
    return float(10 * np.log10(np.mean((result - clean) ** 2)))


def advice(
    noisy: np.ndarray, result: np.ndarray, noise: NoiseModel, strength: float
) -> float | None:
    """The strength that the page leads to, or None if it says that the result looks good."""
    request = Request(strength=strength)
    crops = [Crop("", np.s_[:, :], *np.atleast_3d(noisy, result), None, noise)]
    found = evidence.weigh(crops)
    assumed = residual.examine(crops).modelled * strength if strength > 1 else None
    faults = [check.fault for check in verdict.checks_of(found, assumed, request) if check.fault]
    faults += [verdict.unchanged_advice(request)] * verdict.is_unchanged(found)
    if not faults:
        return None
    last = faults[0].split()[-1].removesuffix(".")
    return 1 if last == "--strength" else float(last)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default="balanced")
    options = parser.parse_args()
    counts, images = defaultdict(Counter), 0
    for images, (path, noisy, clean) in enumerate(pairs(options.data), 1):  # noqa: B007
        noise, rescale = gpdenoise.estimate_noise(noisy), path.parts[-3] in ON_ANOTHER_SCALE
        results = {
            s: gpdenoise.denoise(noisy, noise=noise, strength=s, model=options.model)
            for s in STRENGTHS
        }
        errors = {s: error_in_db(results[s], clean, rescale=rescale) for s in STRENGTHS}
        for strength, result in results.items():
            loss = errors[strength] - min(errors.values())
            row = counts[next(name for name, most in LOSSES.items() if loss < most)]
            row["results"] += 1
            if (advised := advice(noisy, result, noise, strength)) is not None:
                nearest = min(STRENGTHS, key=lambda s: abs(s - advised))
                row.update(doubted=1, helped=errors[nearest] < errors[strength])
    columns = ("results", "doubted", "helped")
    replace_table(
        DOCS / "report.md",
        "verdict",
        ("behind the best strength", "results", "not passed", "where the advice gains"),
        [[name, *(str(counts[name][column]) for column in columns)] for name in LOSSES],
        f"`{options.model}` on {SIDE}×{SIDE} crops of {images} real photos and micrographs with "
        f"clean twins, at strengths from {STRENGTHS[0]} to {STRENGTHS[-1]}.",
    )


if __name__ == "__main__":
    main()
