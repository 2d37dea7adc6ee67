"""`gpdenoise noise`, and noise models on the command line. Heavy imports wait for their use."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gpdenoise.noise import NoiseModel


def parse_noise(text: str) -> NoiseModel | str:
    """A kind to measure, or the model in a JSON file: alone, or as `--json` prints it."""
    from gpdenoise.noise.measure import KINDS
    from gpdenoise.noise.models import NoiseModel

    if text in KINDS:
        return text
    try:
        record = json.loads(Path(text).read_bytes())
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{text!r} is neither one of {', '.join(KINDS)} nor a JSON file; "
            "make one with 'gpdenoise noise FILE --json'"
        ) from error
    try:
        while isinstance(record, list) or (isinstance(record, dict) and "noise" in record):
            if isinstance(record, list) and len(record) != 1:
                raise ValueError(f"it describes {len(record)} images; measure a single one")
            record = record[0] if isinstance(record, list) else record["noise"]
        return NoiseModel.from_record(record)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{text}: {error}") from error


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument(
    "inputs",
    metavar="INPUT...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, readable=False),
)
@click.option(
    "--kind",
    default="auto",
    metavar="KIND",
    help="gaussian, poisson, rician, correlated, camera or local.  [default: the one that fits]",
)
@click.option("--axes", metavar="A", help="What the axes are, in place of what the file says.")
@click.option("--dataset", "datasets", multiple=True, metavar="PATH", help="The images in HDF5.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON that --noise takes back.")
def noise(
    inputs: tuple[Path, ...], kind: str, axes: str | None, datasets: tuple[str, ...], as_json: bool
) -> int:
    """Measure the noise in image files, and folders of them.

    \b
    One measurement can serve a whole series:
      gpdenoise noise first.tif --json > noise.json
      gpdenoise series/ --noise noise.json
    """
    from gpdenoise.cli import console, paths
    from gpdenoise.cli.failures import Failure, attempt_aloud, exit_status
    from gpdenoise.noise.measure import KINDS

    if kind not in KINDS:
        raise click.BadParameter(
            f"{kind!r} is not one of {', '.join(KINDS)}", param_hint="'--kind'"
        )
    results, records = [], []
    for job in paths.plan(inputs, None):
        results.append(
            found := attempt_aloud(job.source, _measure_file, job.source, kind, axes, datasets)
        )
        if isinstance(found, Failure):
            records.append(console.Record(input=job.source, error=str(found)))
        elif as_json:
            records.append({"input": job.source, "noise": [model.to_record() for model in found]})
        else:
            words = " | ".join(model.describe() for model in found)
            click.echo(console.printable(f"{job.source}: {words}"))
    if as_json:
        console.print_json(records)
    return exit_status(results)


def _measure_file(
    path: Path, kind: str, axes: str | None, datasets: tuple[str, ...]
) -> list[NoiseModel]:
    from gpdenoise.api.checks import as_axes
    from gpdenoise.api.denoising import with_film_axis
    from gpdenoise.api.measuring import measure
    from gpdenoise.api.mosaics import measure_mosaic
    from gpdenoise.cli import paths

    models = []
    for stored in paths.read(path, stream=True, datasets=datasets).images:
        image = stored.with_axes(axes.upper()) if axes else stored
        values = image.without_fill().values()
        if image.mosaic:
            models.append(measure_mosaic(values, image.mosaic, image.value_axes, kind))
        else:
            letters = image.value_axes if axes else with_film_axis(values, image.value_axes)
            models.append(measure(values, as_axes(letters, values), kind))
    return models
