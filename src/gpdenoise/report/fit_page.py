"""The page for a fitted model: what it does to examples that it was not fitted on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpdenoise.arrays import Array
from gpdenoise.metrics import psnr
from gpdenoise.report import pages, pictures


class Example(NamedTuple):
    """Arrays of (y, x, sample)."""

    name: str
    noise: str
    clean: Array | None  # if there is a truth to score against
    noisy: Array
    base: Array
    fitted: Array


def write_fit_page(
    path: Path,
    examples: Sequence[Example],
    value_range: tuple[float, float],
    facts: dict[str, Any],
    *,
    overwrite: bool,
) -> None:
    """`facts` holds the model's `name`, its `gain`, the `lines` that describe it, and `command`."""
    tones = pictures.Scale(*value_range)
    sections = []
    for example in examples:
        shown = {
            "Base model": example.base,
            "Fitted model": example.fitted,
            "Noisy": example.noisy,
        }
        scores = []
        if example.clean is not None:
            shown["Example"] = example.clean
            scores = [
                psnr(example.clean, values, data_range=tones.high - tones.low)
                for values in (example.noisy, example.base, example.fitted)
            ]
        shots = [pictures.picture(label, values, tones) for label, values in shown.items()]
        sections.append((example, shots, scores))
    context = {"summary": {"model": facts["name"]}, "sections": sections, **facts}
    pages.write(path, "fit.html", context, overwrite=overwrite)
