"""Draw quality against time."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from .methods import Method

OURS, PEERS = "#c2410c", "#475569"
# Where a label may sit, in order of preference: its offset in points, and its alignment.
PLACES = [
    ((7, -3), "left", "top"),
    ((-6, 3), "right", "bottom"),
    ((7, 3), "left", "bottom"),
    ((-6, -3), "right", "top"),
    ((0, -8), "center", "top"),
    ((0, 8), "center", "bottom"),
]


class Point(NamedTuple):
    method: Method
    seconds: float
    psnr: float
    quoted: bool


def plot_quality_against_time(panels: dict[str, list[Point]], processor: str, path: Path) -> None:
    figure = Figure(figsize=(11, 4.6), dpi=130)
    figure.subplots_adjust(left=0.065, right=0.985, top=0.93, bottom=0.17, wspace=0.17)
    for axes, (title, points) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.set(title=title, xscale="log", ylabel="PSNR (dB)")
        axes.set_xlabel("seconds per megapixel, one thread (log scale)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.margins(0.14, 0.1)
        _draw_points(axes, points)
        _label_points(axes, points)
    caption = f"Higher and further left is better. {processor}."
    if any(point.quoted for points in panels.values() for point in points):
        caption += " Hollow points: time measured, PSNR quoted."
    figure.text(0.5, 0.02, caption, ha="center", color=PEERS, fontsize=9)
    figure.savefig(path)


def _colour(point: Point) -> str:
    return OURS if point.method.is_ours else PEERS


def _draw_points(axes: Axes, points: list[Point]) -> None:
    """A line joins the settings of one program."""
    for _, group in groupby(points, key=lambda point: point.method.adapter):
        family = list(group)
        colour = _colour(family[0])
        times, scores = [p.seconds for p in family], [p.psnr for p in family]
        faces = ["white" if point.quoted else colour for point in family]
        axes.plot(times, scores, color=colour, alpha=0.35)
        axes.scatter(times, scores, s=45, facecolors=faces, edgecolors=colour, zorder=3)


def _label_points(axes: Axes, points: list[Point]) -> None:
    """Put each label in the first place where it covers least, as the points move between runs."""
    axes.autoscale_view()
    centres = [axes.transData.transform((point.seconds, point.psnr)) for point in points]
    taken = [Bbox([centre, centre]).padded(6) for centre in centres]

    def clashes(label: Annotation) -> int:
        box = label.get_window_extent()
        inside = all(axes.bbox.contains(*corner) for corner in box.corners())
        return box.count_overlaps(taken) + (not inside)

    for point in points:
        style = {"textcoords": "offset points", "color": _colour(point), "fontsize": 9}
        centre = (point.seconds, point.psnr)
        labels = [
            axes.annotate(point.method.label, centre, offset, ha=ha, va=va, **style)
            for offset, ha, va in PLACES
        ]
        best = min(labels, key=clashes)
        taken.append(best.get_window_extent())
        for label in labels:
            label.set_visible(label is best)
