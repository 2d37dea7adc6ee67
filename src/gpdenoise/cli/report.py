"""`--report` for one file: what its page may show and say."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpdenoise import io
from gpdenoise.arrays import Array
from gpdenoise.cli import console, paths
from gpdenoise.cli.settings import Settings
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.bound_noise import BoundNoise
from gpdenoise.engine.problem import Solution
from gpdenoise.engine.tally import Tally
from gpdenoise.noise import NoiseModel
from gpdenoise.report import excerpts
from gpdenoise.report.excerpts import Denoised
from gpdenoise.report.image_page import ImagePage
from gpdenoise.report.trace import trace_of

_MOST_IMAGES = 3
_LONGEST_JSON = 20_000
# For each EXIF orientation, the stored axes that run backwards. From 5 on, they also swap.
_REVERSED = {2: "X", 3: "YX", 4: "Y", 6: "Y", 7: "YX", 8: "X"}


def held(image: io.Image, values: Array, noise: BoundNoise, solution: Solution) -> Denoised:
    """A result that is in memory."""
    denoised = replace(unheld(image, values, noise, solution.part), is_held=True)
    if image.pixels.dtype != np.uint8 or image.rescale or image.mosaic:
        return denoised
    written = np.ma.array(image.holding(solution.mean).pixels, mask=np.ma.getmask(values))
    return replace(denoised, written=written)


def unheld(image: io.Image, values: Any, noise: BoundNoise, result: excerpts.Solver) -> Denoised:
    """A result that `result` computes, a region at a time."""
    is_picture = image.rescale is None
    return Denoised(values, noise, result, False, image.white if is_picture else None)


def page_of(
    job: paths.Job,
    document: io.Document,
    results: Sequence[tuple[Denoised, NoiseModel]],
    noise_words: str,
    settings: Settings,
    is_slice: bool,
    tallies: Sequence[Sequence[Tally]],
) -> ImagePage:
    """`document` is the file as it was read, and `results` has an entry for each of its images."""
    chosen, planes = results[:_MOST_IMAGES], []
    for number, (denoised, _) in enumerate(chosen, 1):
        prefix = [f"image {number}"] * (len(results) > 1)
        for plane in excerpts.planes_of(_upright(denoised, document.metadata), len(chosen)):
            planes.append(plane._replace(name=", ".join(filter(None, [*prefix, plane.name]))))
    request = settings.request(results[0][0].axes.letters)
    counted = [tally for image in tallies for tally in image]
    noise = json.dumps(results[0][1].to_record()) if len(results) == 1 else ""
    is_converted = io.format_of(job.target) is not io.format_of(job.source)
    arguments = [*["-o", argument(job.target)] * is_converted, *settings.arguments, "--report"]
    return ImagePage(
        name=console.printable(job.source.name),
        image=_describe(document),
        noise=noise_words,
        noise_json=noise if len(noise) <= _LONGEST_JSON else "",
        # A slice depends on its neighbours, so its whole folder has to be given.
        command=command("." if is_slice else argument(job.source), *arguments),
        history=str(document.history),
        planes=planes,
        request=request,
        trace=trace_of(results[0][0], request.outliers),
        removed=Tally.total(counted) if counted else None,
    )


def argument(path: Path) -> str:
    """A file's name alone, in a form that cannot be taken for an option."""
    name = paths.named(path).name
    return f"./{name}" if name.startswith("-") else name


def command(*arguments: str) -> str:
    return console.printable(shlex.join(["gpdenoise", *arguments]))


def _describe(document: io.Document) -> str:
    image, count = document.images[0], len(document.images)
    facts = [f"{' × '.join(map(str, image.pixels.shape))} ({image.axes})", image.type_name]
    if image.pixel_size:
        unit, name = (1e-3, "mm") if min(image.pixel_size) >= 1e-4 else (1e-6, "µm")
        sides = dict.fromkeys(f"{side / unit:.4g}" for side in image.pixel_size)
        facts.append(f"{' × '.join(sides)} {name} pixels")
    elif dpi := document.metadata.dpi:
        facts.append(f"{' × '.join(dict.fromkeys(f'{value:.0f}' for value in dpi))} dpi")
    return " · ".join(facts + [f"the first of {count} images"] * (count > 1))


def _upright(image: Denoised, metadata: io.Metadata) -> Denoised:
    """A photo as a viewer shows it."""
    orientation = metadata.orientation
    if not (image.is_held and 1 < orientation <= 8):
        return image
    letters, shape = image.axes.letters, image.axes.shape
    backwards = _REVERSED.get(orientation, "")
    flip = tuple(slice(None, None, -1 if letter in backwards else 1) for letter in letters)
    swapped = letters.translate(str.maketrans("YX", "XY")) if orientation > 4 else letters
    noise = replace(image.noise[flip], axes=Axes(swapped, shape))
    written = None if image.written is None else image.written[flip]
    return Denoised(image.values[flip], noise, image.result(flip).part, True, image.white, written)
