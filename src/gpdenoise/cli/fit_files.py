"""`gpdenoise fit`: from a folder of examples to a model file."""

import os
import time
from pathlib import Path
from typing import Any

import click
import numpy as np

from gpdenoise import io
from gpdenoise.api.checks import as_axes
from gpdenoise.api.examples import NamedImages
from gpdenoise.api.fitting import fit_and_judge
from gpdenoise.cli import console, fit_report, paths
from gpdenoise.cli.failures import attempt_aloud, exit_status, explain
from gpdenoise.cli.fit import FitJob
from gpdenoise.cli.fit_summary import summary


class _Files(NamedImages):
    """Each image is read only when it is wanted, so that a large folder fits in memory."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    def name(self, index: int) -> str:
        return str(self.files[index])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        path = self.files[index]
        try:
            image = paths.read(path).images[0]
            values = image.values()
            planes = as_axes(image.value_axes or None, values).arranged(values)
        except (OSError, ValueError) as error:
            raise io.FileError(path, ": ", *explain(error, path)) from error
        planes = planes.reshape(-1, *planes.shape[-3:])
        samples_last = np.moveaxis(planes, 1, -1)
        return samples_last[0] if len(planes) == 1 else samples_last


def run(job: FitJob) -> int:
    if io.format_of(job.output) or paths.is_folder(job.output):
        raise click.UsageError(f"-o {str(job.output)!r} is an image or a folder; name a .gpd file")
    if job.noisy and paths.is_folder(job.examples) != paths.is_folder(job.noisy):
        raise click.UsageError("EXAMPLES and --noisy must be two files or two folders")
    return exit_status([attempt_aloud(job.output, _fit, job)])


def _fit(job: FitJob) -> None:
    start, output, page = time.perf_counter(), job.output, paths.report_of(job.output)
    for target in (output, *[page] * job.report):
        if os.path.lexists(target) and not job.overwrite:
            subject = () if target is output else (target, " ")
            raise io.FileError(*subject, "exists; add --overwrite to replace it")
    output.parent.mkdir(parents=True, exist_ok=True)
    is_folder = paths.is_folder(job.examples)
    names = (is_folder and paths.images_in(job.examples, without=job.noisy)) or [Path()]
    examples = _Files([job.examples / name for name in names])
    twins = _Files([job.noisy / name for name in names]) if job.noisy else None
    if twins and (missing := next((path for path in twins.files if not path.exists()), None)):
        raise io.FileError(missing, " is missing; give each example a twin of the same name")
    options = job.sigma, job.noise, job.base, job.estimators, _groups(names), job.seed, job.workers
    try:
        with console.progress_bar(job.examples) as progress:
            outcome = fit_and_judge(examples, twins, *options, progress)
    except (TypeError, ValueError) as error:
        raise io.FileError("not fitted: ", *explain(error, output)) from error
    outcome.model.save(output)
    size, seconds = output.stat().st_size / 1e6, time.perf_counter() - start
    for line in (f"Saved {size:.1f} MB, fitted in {seconds:.0f} s.", *summary(outcome)):
        console.say(output, line)
    if job.report:
        fit_report.write_report(page, outcome, examples.files, job)
        console.say(output, f"Held-back examples: {page}")


def _groups(names: list[Path]) -> list[Path] | None:
    """The images in one subfolder are related. A single folder says nothing."""
    if len({name.parent for name in names}) == 1:
        return None
    return [name.parent if name.parent.parts else name for name in names]
