"""The page for one file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpdenoise.api.denoising import Request
from gpdenoise.arrays import Array
from gpdenoise.report import charts, pages, pictures, residual
from gpdenoise.report.excerpts import Crop, Plane
from gpdenoise.report.pictures import Picture, Scale, picture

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

    def write(self, path: Path, *, overwrite: bool) -> None:
        sections = list(map(_section, self.planes))
        findings = [section["findings"] for section in sections if section["findings"]]
        faults = [check.fault for found in findings for check in found.checks if check.fault]
        crop = self.planes[len(self.planes) // 2].crops[0]
        shown = crop.before if crop.after is None else crop.after
        summary = {
            "history": self.history,
            "name": self.name,
            "image": self.image,
            "noise": self.noise,
            "verdict": "doubt" if faults else "good" if findings else "unchecked",
            "thumbnail": pictures.thumbnail(shown, sections[len(sections) // 2]["tones"]),
        }
        context = {
            "summary": summary,
            "page": self,
            "sections": sections,
            "faults": list(dict.fromkeys(faults)),
        }
        pages.write(path, "image.html", context, overwrite=overwrite)


def _section(plane: Plane) -> dict[str, Any]:
    solved = [crop for crop in plane.crops if crop.after is not None]
    tones = pictures.tones([plane.crops[0].before], plane.white)
    removed = pictures.known_values([crop.before - crop.after for crop in solved])
    reach = _REMOVED_RANGE * float(np.sqrt(np.mean(removed**2)))
    stds = pictures.known_values([_pixel_std(crop.std) for crop in solved if crop.std is not None])
    scales = (
        tones,
        Scale(-reach, reach, shades=33),
        Scale(0, float(np.quantile(stds, 0.995)), is_coloured=True, shades=64),
    )
    findings = residual.examine(plane.crops)
    return {
        "name": plane.name,
        "tones": tones,
        "views": [(crop, _pictures(crop, *scales)) for crop in plane.crops],
        "has_missing": any(np.isnan(crop.before).any() for crop in plane.crops),
        "findings": findings,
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
        shown += [("After", crop.after, tones), ("Removed", crop.before - crop.after, removed)]
    if crop.std is not None:
        shown.append(("Error bar", _pixel_std(crop.std), error))
    return [picture(*arguments, exact=crop.step == 1) for arguments in shown]
