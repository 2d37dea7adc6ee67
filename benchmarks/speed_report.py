"""Turn the speed benchmark's results into the docs' tables and plot."""

from .locations import DOCS
from .methods import METHODS
from .plot import Point, plot_quality_against_time
from .tables import replace_table
from .timing import ROUNDS

PAGE = DOCS / "benchmarks.md"
SIGMA = 25
SMALL_SIDE = 256
SETS = {"set12": "Set12", "bsd68": "BSD68", "urban13": "urban13", "cbsd68": "CBSD68"}
PLOTTED_SETS = {"grey": "set12", "colour": "cbsd68"}
RIVALS = {"fast": ("bm3dcpu-4",), "balanced": ("ffdnet", "bm3d")}  # the rest race `bm3d`

# Shown, with a mark, only where a slow peer has not been measured.
PUBLISHED, EARLIER = "†", "‡"
MARKS = {
    PUBLISHED: "Quoted from the method's paper, not measured.",
    EARLIER: "Quoted from an earlier run of the same protocol, not measured by this command.",
}
QUOTED = {
    ("bm3d", "bsd68"): (28.57, PUBLISHED),
    ("bm3d", "cbsd68"): (30.71, PUBLISHED),
    ("ffdnet", "cbsd68"): (31.21, PUBLISHED),
    ("ffdnet", "bsd68"): (29.19, EARLIER),
    ("ffdnet", "urban13"): (30.87, EARLIER),
    ("bm3dcpu-2", "bsd68"): (28.36, EARLIER),
    ("bm3dcpu-2", "urban13"): (29.79, EARLIER),
    ("bm3dcpu-2", "cbsd68"): (30.50, EARLIER),
    ("nlm", "cbsd68"): (28.37, EARLIER),
    ("nlm", "bsd68"): (27.72, EARLIER),
}


def write(scores: dict[str, dict], timing: dict | None) -> None:
    """`timing["seconds"]` holds s/MP by thread count, trial and method."""
    if scores:
        _write_quality(scores)
    if timing:
        _write_times(timing["seconds"], timing["processor"])
        _write_ratios(timing["seconds"])
    if scores and timing:
        _write_plot(scores, timing["seconds"]["1"], timing["processor"])


def _psnr(scores: dict[str, dict], name: str, key: str) -> tuple[float | None, str]:
    """A score and, if it is quoted, its mark."""
    measured = scores.get(name, {}).get(key)
    return (measured, "") if measured is not None else QUOTED.get((name, key), (None, ""))


def _trial(name: str, kind: str) -> str:
    return f"{kind} crop" if name == "bm3d" else kind


def _seconds(trials: dict[str, dict], name: str, kind: str) -> float | None:
    return trials.get(_trial(name, kind), {}).get(name)


def _columns(seconds: dict[str, dict]) -> dict[str, tuple[dict, str]]:
    return {
        f"{kind}, {threads} thread{'' if threads == '1' else 's'}": (trials, kind)
        for kind in PLOTTED_SETS
        for threads, trials in seconds.items()
    }


def _timed(seconds: dict[str, dict]) -> list[str]:
    return [name for name in METHODS if _seconds(seconds["1"], name, "grey")]


def _write_quality(scores: dict[str, dict]) -> None:
    rows, used = [], set()
    for name in filter(scores.__contains__, METHODS):
        cells = [_psnr(scores, name, key) for key in SETS]
        used |= {mark for _, mark in cells}
        rows.append([METHODS[name].label, *(f"{x:.2f}{mark}" if x else "–" for x, mark in cells)])
    marks = [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
    note = " ".join([f"Mean PSNR in dB at σ = {SIGMA}. CBSD68 is in colour.", *marks])
    replace_table(PAGE, "quality", ["method", *SETS.values()], rows, note)


def _write_times(seconds: dict[str, dict], processor: str) -> None:
    columns, rows = _columns(seconds), []
    for name in _timed(seconds):
        times = (_seconds(trials, name, kind) for trials, kind in columns.values())
        rows.append([METHODS[name].label, *(f"{time:#.3g}".rstrip(".") for time in times)])
    note = (
        f"Seconds per megapixel, from one run on this processor: {processor}. Each is the best of "
        f"at least {ROUNDS} calls after a warm-up, on the last two images of Set12 or the first "
        f"of CBSD68; `bm3d` is timed on a {SMALL_SIDE}×{SMALL_SIDE} crop. gpdenoise, `bm3d` and "
        "FFDNet spread one image over their own threads. bm3dcpu and NLM cannot, so they are "
        "credited with their throughput on one copy of the image per thread."
    )
    replace_table(PAGE, "time", ["method", *columns], rows, note)


def _write_ratios(seconds: dict[str, dict]) -> None:
    columns, timed, rows = _columns(seconds), _timed(seconds), []
    for name in (name for name in timed if METHODS[name].is_ours):
        for rival in filter(timed.__contains__, RIVALS.get(name, ["bm3d"])):
            races = (trials[_trial(rival, kind)] for trials, kind in columns.values())
            ratios = (f"{race[rival] / race[name]:.2f}×" for race in races)
            rows.append([METHODS[name].label, METHODS[rival].label, *ratios])
    note = "The peer's time over ours, on the same pixels: above 1, gpdenoise is the faster."
    replace_table(PAGE, "speed-up", ["method", "against", *columns], rows, note)


def _write_plot(scores: dict[str, dict], trials: dict[str, dict], processor: str) -> None:
    panels = {}
    for kind, key in PLOTTED_SETS.items():
        points = panels[f"{kind.capitalize()}: {SETS[key]}, σ = {SIGMA}"] = []
        for name, method in METHODS.items():
            time, (psnr, mark) = _seconds(trials, name, kind), _psnr(scores, name, key)
            if time and psnr and method.adapter != "gpdenoise_alone":
                points.append(Point(method, time, psnr, quoted=bool(mark)))
    if any(panels.values()):
        plot_quality_against_time(panels, processor, DOCS / "quality-time.png")
