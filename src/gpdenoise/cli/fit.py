"""The options of `gpdenoise fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from gpdenoise.cli import commands

_PATH = click.Path(path_type=Path, readable=False)
_TYPES = {parameter.name: parameter.type for parameter in commands.denoise.params}


@dataclass(frozen=True)
class FitJob:
    """The command's arguments."""

    examples: Path
    output: Path
    noisy: Path | None
    sigma: float | list[float] | None
    noise: Any
    base: str
    estimators: tuple[str, ...]
    seed: int
    workers: int | None
    report: bool
    overwrite: bool


@click.command(context_settings=commands.denoise.context_settings)
@click.argument("examples", type=_PATH)
@click.option(
    "-o", "--output", type=_PATH, required=True, metavar="MODEL", help="The file to write."
)
@click.option(
    "--noisy",
    type=_PATH,
    metavar="DIR",
    help="Each example's noisy twin, under the same name. The examples may then be noisy too.",
)
@click.option(
    "--sigma",
    type=_TYPES["sigma"],
    metavar="S",
    help="The noise to fit for, in the first example's levels.  [default: a wide range]",
)
@click.option(
    "--noise",
    type=_TYPES["noise"],
    metavar="KIND",
    help="The kind of noise to fit for, without --sigma: gaussian, poisson or rician.",
)
@click.option(
    "--base", default="balanced", show_default=True, metavar="M", help="The model to build on."
)
@click.option(
    "--estimator",
    "estimators",
    multiple=True,
    metavar="NAME",
    help="An installed plug-in to build on as well. May be repeated.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The random seed.")
@click.option(
    "--workers", type=_TYPES["workers"], metavar="N", help="Threads.  [default: all cores]"
)
@click.option("--report", is_flag=True, help="Also write a web page of held-back examples.")
@click.option("--overwrite", is_flag=True, help="Replace an existing model file or report.")
def fit(**given: Any) -> int:
    """Fit a model to EXAMPLES, an image or a folder of them, for use with --model.

    They may be clean or noisy. Put the images of one person, page or volume in a subfolder of
    their own. The model may hold parts of the examples, so it is as private as they are.
    """
    job = FitJob(**given)
    if job.sigma is not None and job.noise:
        raise click.UsageError("--sigma and --noise both describe the noise; give only one")
    from gpdenoise.cli.fit_files import run

    return run(job)
