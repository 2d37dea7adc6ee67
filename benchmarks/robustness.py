"""Score `balanced` at other noise levels, and beside `bm3d` on a sample of every set."""

from pathlib import Path

import numpy as np

from .locations import DOCS, argument_parser
from .methods import Worker
from .quality import measure
from .scoring import centre_crop, read_set
from .tables import replace_table

SIGMAS = (5, 25, 100)
CROP = 192
PIXELS = 150_000
PAGE = DOCS / "benchmarks.md"
LEVELS = [(name, sigma) for name in ("set12", "bsd68") for sigma in (15, 50)]
PUBLISHED = {"BM3D": (32.37, 26.72, 31.07, 25.62), "DnCNN": (32.86, 27.18, 31.73, 26.23)}


def sample(folder: Path) -> list[np.ndarray]:
    """Centre crops of evenly spaced images, about `PIXELS` in all."""
    crops = [centre_crop(image, CROP) for image in read_set(folder)]
    height, width = crops[0].shape[:2]
    count = min(len(crops), round(PIXELS / (height * width)))
    return [crops[i * len(crops) // count] for i in range(count)]


def samples(data: Path) -> dict[str, list[np.ndarray]]:
    folders = {folder.name: folder for folder in sorted((data / "test").iterdir())}
    folders |= {folder.parent.name: folder for folder in sorted(data.glob("classes/*/test"))}
    return {name: sample(folder) for name, folder in folders.items()}


def describe(crops: list[np.ndarray]) -> str:
    height, width = crops[0].shape[:2]
    return f"{len(crops)} of {width}×{height}, {'grey' if crops[0].ndim == 2 else 'colour'}"


def write_levels(data: Path) -> None:
    with Worker("balanced") as balanced:
        ours = [measure(balanced, read_set(data / "test" / name), sigma) for name, sigma in LEVELS]
    scores = {"gpdenoise balanced": ours} | {f"{k}, published": v for k, v in PUBLISHED.items()}
    rows = [[name, *(f"{psnr:.2f}" for psnr in row)] for name, row in scores.items()]
    header = ["method", *(f"{name}, σ = {sigma}" for name, sigma in LEVELS)]
    replace_table(PAGE, "levels", header, rows, "Mean PSNR in dB on the whole sets.")


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    write_levels(data)
    rows, losses = [], 0
    with Worker("balanced") as balanced, Worker("bm3d") as bm3d:
        for name, crops in samples(data).items():
            pairs = [(measure(balanced, crops, s), measure(bm3d, crops, s)) for s in SIGMAS]
            losses += sum(ours < theirs for ours, theirs in pairs)
            cells = [f"{ours:.2f} ({ours - theirs:+.2f})" for ours, theirs in pairs]
            rows.append([name, describe(crops), *cells])
    replace_table(
        PAGE,
        "robustness",
        ["set", "sample", *(f"σ = {sigma}" for sigma in SIGMAS)],
        rows,
        "PSNR of `balanced` in dB, with its lead over `bm3d` in brackets, on centre crops of "
        f"evenly spaced images. It is behind in {losses} of {len(rows) * len(SIGMAS)} cases.",
    )


if __name__ == "__main__":
    main()
