"""The options. Each command imports its work only when it runs, so that `--help` is instant."""

import math
import re
from pathlib import Path
from typing import Any

import click

from gpdenoise.cli.noise import parse_noise

_PATH = click.Path(path_type=Path, readable=False)
_HELP = {"help_option_names": ["-h", "--help"]}
_TYPES = [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32)] + ["float32", "float64"]
_json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the results as JSON on standard output."
)


def _amount(text: str) -> float:
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(f"{text} is not a finite number, zero or more")
    return value


def _amounts(text: str) -> float | list[float]:
    return [_amount(part) for part in text.split(",")] if "," in text else _amount(text)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ValueError(f"{text} is not a number from 0 to 1")
    return float(text)


def _axes(text: str) -> str:
    axes = text.upper()
    if not set("YX") <= set(axes) <= set("YXSCZTI"):
        raise ValueError(f"{text!r} must have Y and X, and any of S, C, Z, T and I")
    return axes


def _across(text: str) -> str | None:
    if not re.fullmatch("auto|none|[ztc]{1,3}", text.lower()):
        raise ValueError(f"{text!r} is not auto, none, or some of the letters Z, T and C")
    return {"auto": "auto", "none": None}.get(text.lower(), text.upper())


@click.command(
    context_settings=_HELP,
    epilog="""\b
Other commands:
  gpdenoise noise INPUT...          Measure the noise
  gpdenoise fit EXAMPLES -o MODEL   Fit a model to your own images
  gpdenoise score CLEAN RESULT      PSNR, SSIM and FSIM of a result
  gpdenoise demo                    Denoise a sample photo""",
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=_PATH)
@click.option("-o", "--output", metavar="OUT", help="The file or folder to write.")
@click.option(
    "--sigma",
    type=_amounts,
    metavar="S",
    help="The noise's standard deviation in the file's own levels: 25, or 20,15,30 by channel.",
)
@click.option(
    "--noise",
    type=parse_noise,
    metavar="KIND",
    help="Without --sigma, the noise to measure: auto (the default), gaussian, poisson, rician, "
    "correlated, camera or local. Or a file from 'gpdenoise noise --json'.",
)
@click.option(
    "--model",
    default="balanced",
    show_default=True,
    metavar="M",
    help="A built-in model, such as fast or balanced, or a model file.",
)
@click.option(
    "--strength",
    type=_amount,
    default="1",
    show_default=True,
    metavar="X",
    help="A factor on the noise level: more smooths more, and 0 changes nothing.",
)
@click.option(
    "--colour-strength",
    type=_amount,
    metavar="X",
    help="The strength for an RGB image's chroma alone.  [default: that of --strength]",
)
@click.option(
    "--keep-grain",
    type=_share,
    default="0",
    show_default=True,
    metavar="F",
    help="The share of the removed luma noise to put back, from 0 to 1.",
)
@click.option(
    "--outliers",
    type=click.Choice(["auto", "keep", "remove"]),
    default="auto",
    help="Hot and dead pixels, impulses and cosmic rays: auto removes only what cannot be signal "
    "in this image.  [default: auto]",
)
@click.option(
    "--axes",
    type=_axes,
    metavar="A",
    help="What the axes are, such as ZYX or TCYX, in place of what the file says.",
)
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    metavar="PATH",
    help="The images in an HDF5 file that does not mark them. Repeat it, or use wildcards.",
)
@click.option(
    "--across",
    type=_across,
    default="auto",
    metavar="A",
    help="The axes along which a stack's planes help each other: auto, none, or some of Z, T and C."
    "  [default: auto]",
)
@click.option("--std", is_flag=True, help="Also write each pixel's error bar, as a float32 file.")
@click.option(
    "--report", is_flag=True, help="Also write a web page that shows and checks what was removed."
)
@click.option(
    "--dtype",
    type=click.Choice(_TYPES),
    metavar="T",
    help="The output's sample type, such as uint8, uint16 or float32.  [default: the input's]",
)
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Threads.  [default: all cores]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option("--overwrite", is_flag=True, help="Replace existing outputs, but never an input.")
@_json_option
@click.version_option(package_name="gpdenoise")
def denoise(
    inputs: tuple[Path, ...],
    output: str | None,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Denoise image files, and folders of them.

    Formats: PNG, JPEG, WebP, HEIC, AVIF, JPEG XL, BMP, PNM, TIFF, NIfTI, DICOM, FITS, MRC, HDF5,
    .npy and Zarr. Camera raw is written as DNG, and CZI, LIF and ND2 as OME-TIFF.

    A file goes to NAME.denoised.EXT beside it, and a folder to FOLDER.denoised, with the same
    format, depth and metadata. The noise is measured unless --sigma gives it. A second run
    does only what is missing.
    """
    if options["sigma"] is not None and options["noise"]:
        raise click.UsageError("--sigma states the noise and --noise measures it; give only one")
    from gpdenoise.cli.batch import run
    from gpdenoise.cli.settings import Settings

    options["noise"] = options["noise"] or "auto"
    return run(inputs, output, Settings(**options), scheduler=scheduler or None, as_json=as_json)


@click.command(context_settings=_HELP)
@click.argument("clean", type=_PATH)
@click.argument("result", type=_PATH)
@click.option(
    "--data-range",
    type=click.FloatRange(min=0, min_open=True),
    metavar="R",
    help="White minus black.  [default: from CLEAN's type, or from its values]",
)
@_json_option
def score(clean: Path, result: Path, data_range: float | None, as_json: bool) -> int:
    """Print the PSNR, SSIM and FSIM of RESULT against CLEAN: two files, or two folders."""
    from gpdenoise.cli.score import run

    return run(clean, result, data_range, as_json=as_json)


@click.command(context_settings=_HELP)
@click.option(
    "-o", "--output", type=_PATH, default=".", metavar="DIR", help="The folder for the picture."
)
def demo(output: Path) -> int:
    """Denoise a sample photo, print the scores and write a before-and-after picture."""
    from gpdenoise.cli.demo import run

    return run(output)
