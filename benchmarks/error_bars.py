"""How often the error bars hold the truth, what they cost, and how point sources fare."""

import time
from pathlib import Path

import numpy as np

import gpdenoise

from .locations import DOCS, argument_parser
from .scoring import add_noise, read_set
from .tables import replace_table

PAGE = DOCS / "error-bars.md"
SIGMAS = (10, 25, 50)
EVERY = {"bsd68": 1, "cbsd68": 2, "urban13": 1}  # one image in this many
SLOWER = {"fast": 1, "balanced": 2, "best": 8, "paper": 16}  # thins the slow models' samples
STAR_WIDTH, STAR_SPACING, APERTURE = 1.3, 32, 4  # pixels


def coverage(model: str, images: list[np.ndarray], sigma: float) -> str:
    """Overall, and the range over the tenths of pixels ranked by std."""
    stds, held = [], []
    for index, clean in enumerate(images):
        mean, std, _ = gpdenoise.posterior(add_noise(clean, sigma, index), sigma, model=model)
        stds.append(std.ravel()[::5])
        held.append((np.abs(mean - clean) <= 1.96 * std).ravel()[::5])
    ranked = 100 * np.concatenate(held)[np.argsort(np.concatenate(stds))]
    tenths = [tenth.mean() for tenth in np.array_split(ranked, 10)]
    return f"{ranked.mean():.1f} ({min(tenths):.1f} to {max(tenths):.1f})"


def extra_time(model: str, clean: np.ndarray) -> str:
    noisy, seconds = add_noise(clean, 25, 0), []
    for _ in range(max(2, 16 // SLOWER[model])):
        for function in (gpdenoise.denoise, gpdenoise.posterior):
            start = time.process_time()
            function(noisy, 25, model=model, workers=1)
            seconds.append(time.process_time() - start)
    return f"{min(seconds[1::2]) / min(seconds[::2]) - 1:+.0%}"


def write_coverage(data: Path, models: list[str]) -> None:
    rows = []
    for model in models:
        for name, every in EVERY.items():
            whole = read_set(data / "test" / name)
            images = whole[:: every * SLOWER[model]]
            cells = [coverage(model, images, sigma) for sigma in SIGMAS]
            sample = f"{name}, {len(images)} of {len(whole)}"
            rows.append([f"`{model}`", sample, *cells, extra_time(model, images[0][:320, :320])])
    header = ["model", "images", *(f"σ = {sigma}" for sigma in SIGMAS), "extra time"]
    note = (
        "Per cent of pixels whose truth lies within mean ± 1.96 std. In brackets, the range of "
        "that figure over the tenths of pixels ranked by std."
    )
    replace_table(PAGE, "coverage", header, rows, note)


def point_sources(model: str, snr: float, count: int = 14) -> str:
    """Gaussian points at random sub-pixel places, on flat ground with unit noise."""
    rng, side = np.random.default_rng(0), np.arange(STAR_SPACING)
    y, x = STAR_SPACING / 2 + rng.uniform(-4, 4, (2, count, 1, count, 1))
    radii = np.hypot(side[:, None, None] - y, side - x).reshape(count * STAR_SPACING, -1)
    stars = np.exp(-0.5 * (radii / STAR_WIDTH) ** 2) * snr / (np.sqrt(np.pi) * STAR_WIDTH)
    mean, std, _ = gpdenoise.posterior(rng.normal(stars), 1, model=model)
    inside = radii <= APERTURE
    held = np.mean((np.abs(mean - stars) <= 1.96 * std)[inside])
    return f"{mean[inside].sum() / stars[inside].sum():.1%} ({held:.0%})"


def write_points(models: list[str]) -> None:
    ratios = (3, 5, 10, 20, 50, 100)
    rows = [[f"`{model}`", *(point_sources(model, snr) for snr in ratios)] for model in models]
    note = (
        f"Flux kept within {APERTURE} pixels of 196 Gaussian points of standard deviation "
        f"{STAR_WIDTH} pixels, and in brackets the error bars' coverage there. The signal-to-noise "
        "ratio is the matched filter's: the root of a point's summed squares, over σ."
    )
    replace_table(PAGE, "points", ["model", *(f"S/N {snr}" for snr in ratios)], rows, note)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["coverage", "points"], help="default: both")
    args = parser.parse_args()
    if args.part != "points":
        write_coverage(args.data, list(SLOWER))
    if args.part != "coverage":
        write_points(["fast", "balanced", "best"])


if __name__ == "__main__":
    main()
