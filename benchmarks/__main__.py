"""Rewrite every table and picture in the manual and the README. It takes some hours."""

import subprocess
import sys

from .locations import ROOT, argument_parser

# In order: a part may use what an earlier one has kept under `runs/`.
_CLASSES = "peers", "table", "noisy", "text", "invention", "lines", "poisson", "slides", "scale"
WITH_DATA = [
    "noise",
    "verdict",
    "error_bars",
    "stacks",
    "raw bayer darktable xtrans speed",
    *(f"classes {part}" for part in _CLASSES),
    "paper",
    "speed",
    "robustness",
    "internals",
]
WITHOUT_DATA = ["ways_in", "scale", "pictures", "readme"]


def main() -> None:
    data = argument_parser(__doc__).parse_args().data
    for line in WITH_DATA + WITHOUT_DATA:
        module, *parts = line.split()
        options = ["--data", data] if line in WITH_DATA else []
        command = [sys.executable, "-m", f"{__package__}.{module}", *parts, *options]
        subprocess.run(command, cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
