"""Copy the headline figures from the manual's tables into the README."""

import re

from .locations import DOCS, ROOT
from .tables import read_table, replace_table

PAGE = ROOT / "README.md"
SETS = {
    "cc15": "high-ISO photos",
    "phones": "phones",
    "confocal": "confocal microscopy",
    "low-light": "dim fluorescence",
}
SERIES = {"diffusion, Rician": "a diffusion scan", "brain, Rician": "an MR volume"}
# The best of FFDNet at any σ for each image, against its twin, by the same scoring.
TUNED_FFDNET = {"cc15": "37.91", "confocal": "36.47"}
METHODS = {
    "gpdenoise fast": "**`fast`**",
    "bm3dcpu step 4": "bm3dcpu, step 4",
    "gpdenoise balanced": "**`balanced`**, the default",
    "FFDNet": "FFDNet",
    "bm3d": "`bm3d`, by BM3D's authors",
}


def main() -> None:
    real = read_table(DOCS / "noise.md", "real")
    rows = [
        [
            label,
            *map(real[name].get, ("input", "`balanced`", "best blur")),
            TUNED_FFDNET.get(name, "–"),
        ]
        for name, label in SETS.items()
    ]
    header = ["with nothing set", "input", "gpdenoise", "best blur", "FFDNet at its best σ"]
    replace_table(PAGE, "real", header, rows)

    stacks = read_table(DOCS / "stacks.md", "gain")
    rows = [[label, stacks[name]["across"], stacks[name]["peer"]] for name, label in SERIES.items()]
    replace_table(PAGE, "stacks", ["with simulated Rician noise", "gpdenoise", "peer"], rows)

    quality, times = (read_table(DOCS / "benchmarks.md", name) for name in ("quality", "time"))
    rows = [
        [
            label,
            quality[name]["Set12"],
            times[name]["grey, 1 thread"],
            re.sub("†", " (published)", quality[name]["CBSD68"]),
            times[name]["colour, 1 thread"],
        ]
        for name, label in METHODS.items()
    ]
    header = ["method", "grey, dB", "seconds per megapixel", "colour, dB", "seconds per megapixel"]
    replace_table(PAGE, "speed", header, rows)


if __name__ == "__main__":
    main()
