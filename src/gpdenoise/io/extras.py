"""The formats whose libraries are optional. A module is imported when a file needs it."""

import importlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gpdenoise.io.document import Format
from gpdenoise.io.errors import require

ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")


def _deferred(module: str, library: str, function: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        require(library)
        return getattr(importlib.import_module(f"gpdenoise.io.{module}"), function)(*arguments)

    return call


def _format(
    name: str, library: str, suffixes: tuple[str, ...], signature: bytes, **rest: Any
) -> Format:
    read, write, comments = (
        _deferred(name.lower(), library, function) for function in ("read", "write", "comments")
    )
    return Format(name, suffixes, signature, read, write, comments, metadata=(), **rest)


NIFTI = _format(
    "NIfTI", "nibabel", (".nii", ".nii.gz"), rb".{344}n\+1\0|.{4}n\+2\0", needs_source=True
)
DICOM = _format(
    "DICOM",
    "pydicom",
    (".dcm", ".dicom", ".ima"),
    # Without a preamble, a file starts with an early tag of group 2 or 8, in either byte order.
    rb".{128}DICM|\x02\0[\0-\x03\x10]\0|\x08\0[\0\1\5\x08\x12\x16]\0|\0\x08\0[\0\1\5\x08\x12\x16]",
    types=(),
    needs_source=True,
)
FITS = _format(
    "FITS",
    "astropy",
    (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz"),
    rb"SIMPLE  =",
    needs_source=True,
)
ZARR = _format(
    "Zarr",
    "zarr",
    (".zarr", ".ome.zarr"),
    rb"(?!)",  # It is a folder: see `is_zarr`.
    stream=_deferred("zarr", "zarr", "read"),
)


def is_zarr(path: Path) -> bool:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a forbidden path)
    return is_folder and any(os.path.lexists(path / name) for name in ZARR_METADATA)


def dicom_volumes(paths: Sequence[Path]) -> list[list[Path]]:
    return _deferred("dicom", "pydicom", "volumes")(paths)
