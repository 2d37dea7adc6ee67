"""The page for one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpdenoise.api.denoising import Request
from gpdenoise.arrays import Array
from gpdenoise.engine.screening import screen
from gpdenoise.engine.tally import Tally
from gpdenoise.report import charts, evidence, pages, pictures, residual, verdict
from gpdenoise.report.excerpts import Crop, Plane
from gpdenoise.report.pictures import Picture, Scale, picture
from gpdenoise.report.trace import Trace

_REMOVED_RANGE = 3  # times its RMS, on each side of zero


@dataclass(frozen=True)
class ImagePage:
    """All that the page may say. None of it is a path."""

    name: str
    image: str
    """Shape, type and pixel size."""
    noise: str
    noise_json: str
    command: str
    history: str
    planes: Sequence[Plane]
    request: Request
    """What was asked for, on which the advice depends."""
    trace: Trace | None = None
    removed: Tally | None = None

    def write(self, path: Path, *, overwrite: bool) -> None:
        lasting = self.trace.lasting if self.trace else 0
        sections = [_section(plane, self.request, lasting) for plane in self.planes]
        series = self.trace and _series(self.trace, self.request)
        checks = [check for part in (*sections, series) if part for check in part["checks"]]
        weighed = [section["evidence"] for section in sections if section["evidence"]]
        outcome = verdict.verdict_of(checks, weighed)
        faults = [check.fault for check in checks if check.fault]
        faults += [verdict.unchanged_advice(self.request)] * (outcome == "unchanged")
        crop = self.planes[len(self.planes) // 2].crops[0]
        shown = crop.before if crop.after is None else crop.after
        summary = {
            "history": self.history,
            "name": self.name,
            "image": self.image,
            "noise": self.noise,
            "verdict": outcome,
            "thumbnail": pictures.thumbnail(shown, sections[len(sections) // 2]["tones"]),
        }
        context = {
            "summary": summary,
            "page": self,
            "sections": sections,
            "series": series,
            "faults": list(dict.fromkeys(faults)),
        }
        pages.write(path, "image.html", context, overwrite=overwrite)


def _series(trace: Trace, request: Request) -> dict[str, Any]:
    return {
        "chart": charts.chart([residual.Pair(trace.planes, trace.before, trace.after)], ()),
        "checks": [verdict.repeat_check(trace.repeats, trace.pixels, request)],
    }


def _screened(crop: Crop, outliers: str) -> Crop:
    """As it was denoised: outliers and blanks would swamp the scales and the statistics."""
    pixels = screen(np.ascontiguousarray(np.moveaxis(crop.before, -1, 0)), outliers).pixels
    return crop._replace(before=np.moveaxis(pixels, 0, -1))


def _section(plane: Plane, request: Request, lasting: float) -> dict[str, Any]:
    seen = [_screened(crop, request.outliers) for crop in plane.crops]
    solved = [crop for crop in seen if crop.after is not None]
    tones = pictures.tones([seen[0].before], plane.white)
    removed = pictures.known_values([crop.before - crop.after for crop in solved])
    reach = _REMOVED_RANGE * float(np.sqrt(np.mean(removed**2)))
    stds = pictures.known_values([_pixel_std(crop.std) for crop in solved if crop.std is not None])
    scales = (
        tones,
        Scale(-reach, reach, shades=33),
        Scale(0, float(np.quantile(stds, 0.995)), is_coloured=True, shades=64),
    )
    whole = [crop for crop in solved if crop.step == 1]
    findings, weighed = residual.examine(whole), evidence.weigh(whole)
    assumed = findings.modelled * request.strength if findings else None
    return {
        "name": plane.name,
        "tones": tones,
        "views": [(crop, _pictures(crop, *scales)) for crop in plane.crops],
        "has_missing": any(np.isnan(crop.before).any() for crop in plane.crops),
        "evidence": weighed,
        "checks": verdict.checks_of(weighed, assumed, request, lasting) if weighed else [],
        "charts": findings
        and {
            "level": charts.chart(findings.by_level),
            "histogram": charts.chart([findings.histogram]),
            "correlation": charts.chart([findings.correlation], (-0.2, 0.4)),
        },
    }


def _pixel_std(std: Array) -> Array:
    return np.sqrt(np.mean(std**2, axis=-1, keepdims=True))


def _pictures(crop: Crop, tones: Scale, removed: Scale, error: Scale) -> list[Picture]:
    shown = [("Before", crop.before, tones)]
    if crop.after is not None:
        after = crop.after if crop.written is None else crop.written
        shown += [("After", after, tones), ("Removed", crop.before - crop.after, removed)]
    if crop.std is not None:
        shown.append(("Error bar", _pixel_std(crop.std), error))
    return [picture(*arguments, exact=crop.step == 1) for arguments in shown]
