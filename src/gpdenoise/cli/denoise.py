"""`gpdenoise INPUT...`: read, denoise and write each file."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

import gpdenoise
from gpdenoise import io
from gpdenoise.cli import console, paths

# Where nearly all values are below this, steps of one level are as coarse as the picture.
_FEW_LEVELS = 10


@dataclass(frozen=True)
class Settings:
    sigma: float | list[float] | None
    noise: str | None
    model: Any
    strength: float
    axes: str | None
    std: bool
    dtype: str | None
    workers: int | None
    overwrite: bool


class _Result(NamedTuple):
    image: io.Image
    std: io.Image | None
    sigma: Any


def run(inputs: Sequence[Path], output: str | None, settings: Settings, *, as_json: bool) -> int:
    jobs = list(paths.plan(inputs, output))
    try:
        settings = replace(settings, model=gpdenoise.load_model(settings.model))
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="'--model'") from error
    guard = paths.Guard((job.source for job in jobs), overwrite=settings.overwrite)
    records = []
    for number, job in enumerate(jobs, 1):
        record: console.Record = {"input": job.source}
        records.append(record)
        label = job.source.name + (f" ({number} of {len(jobs)})" if len(jobs) > 1 else "")
        with console.reporting_failure(job.source, record):
            with console.progress_bar(label) as progress:
                record |= _denoise_file(job, settings, guard, progress)
            console.say(job.source, _summary(record, measured=settings.sigma is None))
    if as_json:
        console.print_json(records)
    return console.exit_status(records)


def _denoise_file(
    job: paths.Job, settings: Settings, guard: paths.Guard, progress: Callable[[int, int], None]
) -> console.Record:
    start = time.perf_counter()
    for target in (job.target, job.std_target) if settings.std else (job.target,):
        if job.source.is_file():  # Otherwise reading has the better message.
            guard.check(target)
    document = paths.read(job.source)
    # A misnamed file keeps its true format, unless the output's name asks for another.
    wanted = io.format_of(job.target)
    if wanted and wanted is not io.format_of(job.source):
        document = io.convert(document, wanted)
    for image in document.images:
        io.check_type(document.format, settings.dtype or image.type_name)

    results = [_denoise_image(image, document, settings, progress) for image in document.images]
    document.images = [result.image for result in results]
    outputs = {"output": (job.target, document)}
    if stds := [result.std for result in results if result.std]:
        outputs["std"] = (job.std_target, _std_document(stds, document))
    for target, contents in outputs.values():
        io.write(target, contents, overwrite=settings.overwrite)
        guard.claim(target, job.source)
    return {key: target for key, (target, _) in outputs.items()} | {
        "noise": [{"kind": "gaussian", "sigma": np.squeeze(r.sigma).tolist()} for r in results],
        "seconds": round(time.perf_counter() - start, 3),
        "notes": document.notes,
    }


def _denoise_image(
    image: io.Image, document: io.Document, settings: Settings, progress: Callable[[int, int], None]
) -> _Result:
    pixels, axes = image.pixels, settings.axes or image.axes
    if pixels.dtype.kind != "f" and pixels.itemsize > 2:
        pixels = pixels.astype(np.float64)  # A float32 result would lose digits.
    if image.blank is not None:
        pixels = np.ma.masked_equal(pixels, image.blank)
    arguments: dict[str, Any] = {
        "model": settings.model,
        "strength": settings.strength,
        "axes": axes,
        "workers": settings.workers,
        "progress": progress,
    }
    sigma: Any = settings.sigma
    if sigma is None:
        noise = gpdenoise.estimate_noise(pixels, settings.noise or "auto", axes=axes)
        arguments["noise"], sigma = noise, noise.sigma
    else:
        arguments["sigma"] = sigma
    if settings.std:
        posterior = gpdenoise.posterior(pixels, **arguments)
        mean, std = np.asarray(posterior.mean), np.asarray(posterior.std)
    else:
        mean, std = np.asarray(gpdenoise.denoise(pixels, **arguments)), None

    dtype = _output_type(image, mean, document, settings.dtype)
    scale = image.scale_to(dtype)
    if scale != 1:
        document.note(f"values scaled by {scale:.6g} from {image.type_name} to {dtype}")
    error_bars = None if std is None else image.holding(std * scale, "float32")
    return _Result(image.holding(mean, dtype), error_bars, sigma)


def _output_type(
    image: io.Image, mean: NDArray[Any], document: io.Document, asked: str | None
) -> str | None:
    """The type to store, or None for the input's: float32 where rounding would erase the signal."""
    from_float = image.pixels.dtype.kind == "f"
    to_float = np.dtype(asked).kind == "f" if asked else from_float
    if to_float or (asked and not from_float):
        return asked
    if np.count_nonzero(np.abs(mean) >= _FEW_LEVELS) > mean.size / 1000:
        return asked
    if not np.any(np.abs(mean - np.rint(mean)) > 0.25) and not from_float:
        return asked
    cause = f"has values below {_FEW_LEVELS}, which rounding would erase"
    if asked:
        raise io.FileError(f"{cause}; scale them up first, or leave out --dtype")
    if document.format.types is not None and "float32" not in document.format.types:
        raise io.FileError(f"{cause}; write to a .tif, or give --dtype {image.type_name} to round")
    document.note("written as float32, as rounding would erase so faint a signal")
    return "float32"


def _std_document(stds: list[io.Image], document: io.Document) -> io.Document:
    """Error bars as a TIFF, laid out like the output where that is a TIFF without alpha."""
    if document.format is not io.TIFF or any(std.alpha is not None for std in stds):
        stds = [replace(std, alpha=None, native=None) for std in stds]
    return io.Document(io.TIFF, stds, replace(document.metadata, icc=None))


def _summary(record: console.Record, *, measured: bool) -> str:
    sigmas = np.concatenate([np.ravel(noise["sigma"]) for noise in record["noise"]])
    few = len(sigmas) <= 4
    shown = [f"{s:.3g}" if s < 100 else f"{s:.0f}" for s in (sigmas if few else np.sort(sigmas))]
    levels = ", ".join(shown) if few else f"{shown[0]} to {shown[-1]}"
    written = " and ".join(str(record[key]) for key in ("output", "std") if key in record)
    line = f"sigma {levels} ({'measured' if measured else 'given'}), {record['seconds']:.1f} s"
    return "; ".join([f"{line} -> {written}", *record["notes"]])
