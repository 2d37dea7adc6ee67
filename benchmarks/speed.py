"""Score and time gpdenoise beside its peers, and write the docs' tables and plot.

Peers are installed on first use. Scoring and timing can be run apart: the tables show the
latest results of each.
"""

import json
import platform
import re
import sys
from pathlib import Path

from gpdenoise.engine.threads import core_count

from . import speed_report
from .locations import RUNS, argument_parser
from .methods import METHODS, Worker
from .quality import measure, recall
from .scoring import centre_crop, read_set
from .speed_report import SETS, SIGMA, SMALL_SIDE
from .timing import Trial, time_trials

RESULTS = RUNS / "speed.json"
SLOW = {"bm3d", "ffdnet", "nlm", "bm3dcpu-2", "our-bm3d", "our-epll", "our-lssc"}


def score_methods(sets: dict[str, list], names: list[str], full: bool) -> dict[str, dict]:
    """PSNR by method and set; None where a slow method has not been run."""
    scores = {}
    for name in names:
        print(f"Scoring {name}", file=sys.stderr)
        with Worker(name) as worker:
            scores[name] = {
                key: measure(worker, images, SIGMA)
                if full or key == "set12" or name not in SLOW
                else recall(name, images, SIGMA)
                for key, images in sets.items()
            }
    return scores


def trials(sets: dict[str, list], names: list[str]) -> dict[str, Trial]:
    """`bm3d` is too slow for whole images, so it meets our methods on a crop."""
    quick = [name for name in names if name != "bm3d"]
    on_crop = [name for name in names if name == "bm3d" or METHODS[name].is_ours]
    plan = {}
    for kind, images in {"grey": sets["set12"][-2:], "colour": sets["cbsd68"][:1]}.items():
        plan[kind] = (images, quick)
        if "bm3d" in names:
            plan[f"{kind} crop"] = ([centre_crop(images[0], SMALL_SIDE)], on_crop)
    return plan


def time_methods(sets: dict[str, list], names: list[str]) -> dict:
    plan, seconds = trials(sets, names), {}
    for threads in sorted({1, core_count()}):
        print(f"Timing on {threads} thread(s)", file=sys.stderr)
        seconds[str(threads)] = time_trials(plan, SIGMA, threads)
    return {"processor": processor(), "seconds": seconds}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    name = model[1] if model else platform.processor() or platform.machine()
    widest = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else None
    return f"{name} with {widest}" if widest else name


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("stage", nargs="?", choices=["score", "time"], help="default: both")
    parser.add_argument("--full", action="store_true", help="score the slow methods on every set")
    parser.add_argument("--only", nargs="+", choices=METHODS, default=METHODS, metavar="METHOD")
    parser.epilog = f"Methods: {', '.join(METHODS)}."
    args = parser.parse_args()
    names = [name for name in METHODS if name in args.only]
    sets = {key: read_set(args.data / "test" / key) for key in SETS}

    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {"scores": {}}
    if args.stage != "time":
        results["scores"] |= score_methods(sets, names, args.full)
    if args.stage != "score":
        # Replaced whole, since times from different runs cannot be compared.
        results["timing"] = time_methods(sets, names)
    RUNS.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results, indent=1))
    speed_report.write(results["scores"], results.get("timing"))


if __name__ == "__main__":
    main()
