"""`gpdenoise score`: a result against its clean original."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gpdenoise import io, metrics
from gpdenoise.cli import console, paths
from gpdenoise.cli.failures import Failure, attempt_aloud, exit_status

_COLUMNS = {"psnr": ("PSNR (dB)", ".2f"), "ssim": ("SSIM", ".4f"), "fsim": ("FSIM", ".4f")}


def run(clean: Path, result: Path, data_range: float | None, *, as_json: bool) -> int:
    in_folders = paths.is_folder(clean)
    if in_folders != paths.is_folder(result):
        raise click.UsageError("CLEAN and RESULT must be two files or two folders")
    candidates = paths.images_in(result) if in_folders else []
    records = [
        _compared(clean / name, partial(_partner, result, name, candidates), data_range)
        if in_folders
        else _compared(clean, lambda: result, data_range)
        for name in (in_folders and paths.images_in(clean)) or [Path()]
    ]
    scored = [record for record in records if "error" not in record]
    mean = {key: np.mean([r[key] for r in scored]) for key in _COLUMNS} if scored else None
    if as_json:
        console.print_json({"files": records, "mean": mean})
    elif mean:
        rows = [
            (r["result"].relative_to(result if in_folders else result.parent), r) for r in scored
        ]
        print_table([*rows, ("mean", mean)] if in_folders else rows)
    return exit_status(record.get("error") for record in records)


def _compared(clean: Path, partner: Callable[[], Path], data_range: float | None) -> console.Record:
    found = attempt_aloud(clean, lambda: (paths.read(clean), partner()))
    if isinstance(found, Failure):
        return {"clean": clean, "error": found}
    reference, result = found
    scored = attempt_aloud(result, lambda: _score_file(reference, io.read(result), data_range))
    files = {"clean": clean, "result": result}
    return {**files, "error": scored} if isinstance(scored, Failure) else files | scored


def _partner(folder: Path, name: Path, candidates: list[Path]) -> Path:
    """The result of the same name, or else the only one that differs just in its suffixes."""
    if name in candidates:
        return folder / name
    stem = io.split_name(name)[0]
    alike = [
        path
        for path in candidates
        if path.parent == name.parent and io.split_name(path)[0] in (stem, stem + paths.MARK)
    ]
    if len(alike) != 1:
        raise io.FileError(f"has {len(alike)} results to match it; name one {name}")
    return folder / alike[0]


def _score_file(
    clean: io.Document, result: io.Document, data_range: float | None
) -> console.Record:
    references = [plane for image in clean.images for plane in _planes(image)]
    first = clean.images[0].portable()
    planes = [
        plane * image.scale_to(first.pixels.dtype.name) if image.white != first.white else plane
        for image in result.images
        for plane in _planes(image)
    ]
    if [plane.shape for plane in references] != [plane.shape for plane in planes]:
        raise io.FileError(
            f"has shape {result.images[0].pixels.shape}, and the clean image "
            f"{first.pixels.shape}; give files of the same size and pages"
        )
    data_range = data_range or first.white or _range_of(references)
    return scores(references, planes, data_range) | {"data_range": data_range}


def _planes(image: io.Image) -> list[NDArray[Any]]:
    """Each RGB picture, or each grey plane, of an image."""
    if not image.axes:
        raise io.FileError("does not name its axes; save it as a TIFF that does")
    order = [image.axes.index(letter) for letter in ("YXS" if image.colour == "RGB" else "YX")]
    pixels = np.moveaxis(image.portable().pixels, order, range(-len(order), 0))
    return list(pixels.reshape(-1, *pixels.shape[-len(order) :]))


def _range_of(planes: list[NDArray[Any]]) -> float:
    low, high = min(float(p.min()) for p in planes), max(float(p.max()) for p in planes)
    return 1.0 if low >= 0 and high <= 1 else high - low


def scores(
    references: list[NDArray[Any]], planes: list[NDArray[Any]], data_range: float
) -> console.Record:
    """PSNR over all values together, and the mean SSIM and FSIM of the planes."""
    x, y = (np.concatenate(arrays, axis=None) for arrays in (references, planes))
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise io.FileError("cannot be scored with NaN or infinite pixels; fill or crop them")
    pairs = list(zip(references, planes, strict=True))
    return {
        "psnr": metrics.psnr(x, y, data_range=data_range),
        "ssim": np.mean([metrics.ssim(*pair, data_range=data_range) for pair in pairs]),
        "fsim": np.mean([metrics.fsim(*pair, data_range=data_range) for pair in pairs]),
    }


def print_table(rows: Iterable[tuple[object, console.Record]]) -> None:
    columns = [Column(title, justify="right", no_wrap=True) for title, _ in _COLUMNS.values()]
    table = Table(Column("image", overflow="fold"), *columns, box=None, pad_edge=False)
    for name, record in rows:
        figures = [format(record[key], spec) for key, (_, spec) in _COLUMNS.items()]
        table.add_row(Text(console.printable(name)), *figures)
    Console().print(table)
