"""Where the benchmarks read their data and leave their results."""

import argparse
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNS = ROOT / "runs"
DOCS = ROOT / "docs"


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the `--data` option that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared" / "data",
        metavar="DIR",
        help="the folder that holds test/ and classes/ (default: ../shared/data)",
    )
    return parser
