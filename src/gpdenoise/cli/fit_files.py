"""`gpdenoise fit`: from a folder of examples to a model file."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from gpdenoise import io
from gpdenoise.api.checks import as_axes
from gpdenoise.api.fitting import fit_and_judge, summary
from gpdenoise.arrays import Array
from gpdenoise.cli import console, fit_report, paths

_FIT_OPTIONS = ("sigma", "noise", "base", "estimators", "seed", "workers")


class _Files(Sequence[Array]):
    """Each image is read only when it is wanted, so that a large folder fits in memory."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        path = self.files[index]
        try:
            image = paths.read(path).images[0]
            values = image.values()
            planes = as_axes(image.value_axes or None, values).arranged(values)
        except (OSError, ValueError) as error:
            raise io.FileError(f"{path}: {console.explain(error, path)}") from error
        planes = planes.reshape(-1, *planes.shape[-3:])
        samples_last = np.moveaxis(planes, 1, -1)
        return samples_last[0] if len(planes) == 1 else samples_last


def run(given: dict[str, Any]) -> int:
    """`given` holds the command's arguments by name."""
    examples, output, noisy = given["examples"], given["output"], given["noisy"]
    if io.format_of(output) or paths.is_folder(output):
        raise click.UsageError(f"-o {str(output)!r} is an image or a folder; name a .gpd file")
    if noisy and paths.is_folder(examples) != paths.is_folder(noisy):
        raise click.UsageError("EXAMPLES and --noisy must be two files or two folders")
    record: console.Record = {}
    with console.reporting_failure(output, record):
        for target in (output, *[paths.report_of(output)] * given["report"]):
            if os.path.lexists(target) and not given["overwrite"]:
                subject = "" if target is output else f"{target} "
                raise io.FileError(f"{subject}exists; add --overwrite to replace it")
        output.parent.mkdir(parents=True, exist_ok=True)
        _fit(examples, output, noisy, given)
    return console.exit_status([record])


def _fit(examples: Path, output: Path, noisy: Path | None, given: dict[str, Any]) -> None:
    start = time.perf_counter()
    names = (paths.is_folder(examples) and paths.images_in(examples, without=noisy)) or [Path()]
    files = {"examples": [examples / name for name in names]}
    if noisy:
        files["noisy"] = [noisy / name for name in names]
        if missing := next((path for path in files["noisy"] if not path.exists()), None):
            raise io.FileError(f"{missing} is missing; give each example a twin of the same name")
    images = _Files(files["examples"]), _Files(files["noisy"]) if noisy else None
    groups, options = _groups(names), {name: given[name] for name in _FIT_OPTIONS}
    try:
        with console.progress_bar(examples) as progress:
            outcome = fit_and_judge(*images, groups=groups, progress=progress, **options)
    except (TypeError, ValueError) as error:
        # The library knows an example by its number, and the user by its name.
        pattern = r"\b(examples|noisy)\[(\d+)\]"
        named = re.sub(pattern, lambda found: str(files[found[1]][int(found[2])]), str(error))
        raise io.FileError(f"not fitted: {named}") from error
    outcome.model.save(output)
    size, seconds = output.stat().st_size / 1e6, time.perf_counter() - start
    for line in (f"Saved {size:.1f} MB, fitted in {seconds:.0f} s.", *summary(outcome)):
        console.say(output, line)
    if given["report"]:
        page = paths.report_of(output)
        fit_report.write_report(page, outcome, files["examples"], given)
        console.say(output, f"Held-back examples: {page}")


def _groups(names: list[Path]) -> list[Path] | None:
    """The images in one subfolder are related. A single folder says nothing."""
    if len({name.parent for name in names}) == 1:
        return None
    return [name.parent if name.parent.parts else name for name in names]
