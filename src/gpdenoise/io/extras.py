"""The formats whose libraries are optional. A module is imported when a file needs it."""

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpdenoise.io.document import Format
from gpdenoise.io.errors import require

ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
_MAKERS_SUFFIXES = (
    "3fr arw cr2 cr3 crw dcr erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl "
    "sr2 srf srw x3f"
)


def _deferred(module: str, library: str, function: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        require(library)
        return getattr(importlib.import_module(f"gpdenoise.io.{module}"), function)(*arguments)

    return call


def _format(
    name: str,
    library: str,
    suffixes: tuple[str, ...],
    signature: bytes,
    module: str = "",
    hooks: tuple[str, ...] = (),
    **rest: Any,
) -> Format:
    """`hooks` names the module's functions beyond the three that every format has."""
    functions: dict[str, Any] = {
        function: _deferred(module or name.lower(), library, function)
        for function in ("read", "write", "comments", *hooks)
    }
    rest.setdefault("metadata", ())
    return Format(name, suffixes, signature, **functions | rest)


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
DNG = _format(
    "DNG",
    "rawpy",
    (".dng",),
    rb"(?!)",  # TIFF's reader passes on those that are misnamed.
    "raw",
    ("export",),
    types=("uint16", "float32"),
    needs_source=True,
    by_name=True,
)
RAW = replace(
    DNG,
    name="camera raw",
    suffixes=tuple(f".{suffix}" for suffix in _MAKERS_SUFFIXES.split()),
    signature=rb"....ftypcrx |FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|II....HEAPCCDR",
    written_as=".dng",
)
_PICTURE: dict[str, Any] = {
    "hooks": ("export",),
    "colours": ("grey", "RGB"),
    "metadata": ("icc", "exif", "xmp"),
}
_DEPTHS = ("uint8", "uint16", "uint10", "uint12")
AVIF = _format(
    "AVIF",
    "imagecodecs",
    (".avif",),
    rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}?avi[fs])",
    "modern.avif",
    types=_DEPTHS,
    **_PICTURE,
)
HEIC = _format(
    "HEIC",
    "pillow_heif",
    (".heic", ".heif", ".hif"),
    rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "modern.heic",
    types=_DEPTHS,
    has_series=True,
    **_PICTURE,
)
JXL = _format(
    "JPEG XL",
    "imagecodecs",
    (".jxl",),
    rb"\xff\x0a|\0\0\0\x0cJXL ",
    "modern.jxl",
    types=(*(f"uint{bits}" for bits in (8, 16, 10, 12, 14)), "float16", "float32"),
    **_PICTURE,
)
MRC = _format(
    "MRC",
    "mrcfile",
    (".mrc", ".mrcs", ".mrc.gz", ".map.gz"),
    rb".{208}MAP[ \0](?:D[AD]|\x11\x11)",
    hooks=("stream",),
    types=("int8", "uint8", "int16", "uint16", "float16", "float32"),
    has_alpha=False,
    by_name=True,
)
HDF5 = _format(
    "HDF5",
    "hdf5plugin",  # which brings h5py
    (".h5", ".hdf5", ".hdf", ".nxs", ".nx", ".emd", ".ims", ".hspy"),
    rb"\x89HDF\r\n",
    hooks=("stream", "select"),
    has_series=True,
    has_blank=True,
    by_name=True,  # A block of the user's own may come first.
)


def _microscope(name: str, library: str, signature: bytes) -> Format:
    suffixes, module = (f".{name.lower()}",), f"microscopes.{name.lower()}"
    only_read: dict[str, Any] = {"written_as": ".ome.tif", "comments": None, "by_name": True}
    return _format(name, library, suffixes, signature, module, ("stream",), **only_read)


CZI = _microscope("CZI", "czifile", rb"ZISRAWFILE")
LIF = _microscope("LIF", "liffile", rb"p\0\0\0....\*")
ND2 = _microscope("ND2", "nd2", rb"\xda\xce\xbe\x0a")


def is_zarr(path: Path) -> bool:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises on a forbidden path)
    return is_folder and any(os.path.lexists(path / name) for name in ZARR_METADATA)


def dicom_volumes(paths: Sequence[Path]) -> list[list[Path]]:
    return _deferred("dicom", "pydicom", "volumes")(paths)
