"""NIfTI-1 and NIfTI-2, through nibabel. The header is copied, with its affine and scaling."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.nifti1 import Nifti1Extension

from gpdenoise.io.document import Document, open_unzipped
from gpdenoise.io.errors import FileError, check_length, check_size
from gpdenoise.io.extras import NIFTI
from gpdenoise.io.image import UNSCALED, Image
from gpdenoise.io.lengths import in_metres
from gpdenoise.io.plain import check_array

_LABELS = (1002, 1003)  # intent codes
_FIRST_CIFTI_INTENT = 3000
_UNITS = {1: "m", 2: "mm", 3: "um"}


def _header(file: Any) -> Any:
    is_second_version = file.read(8)[4:] == b"n+2\0"
    file.seek(0)
    return (nibabel.Nifti2Header if is_second_version else nibabel.Nifti1Header).from_fileobj(file)


def read(path: Path) -> Document:
    with open_unzipped(path) as file:
        header = _header(file)
        check_size(math.prod(header.get_data_shape()))
        if header["intent_code"] in _LABELS or header["intent_code"] >= _FIRST_CIFTI_INTENT:
            raise FileError("holds labels or surface data, not an image; give the scan itself")
        proxy = ArrayProxy(file, header, mmap=False)
        check_array(proxy)
        length = proxy.dtype.itemsize * math.prod(proxy.shape)
        file.seek(proxy.offset)
        # In pieces, so that a false claim takes no memory; and to the end, where gzip has its sum.
        data = bytearray()
        while piece := file.read(2**24):
            data += piece[: length - len(data)]
        check_length(length, len(data))
    stored = np.ndarray(proxy.shape, proxy.dtype, data, order="F")
    # The file's first axis is the fastest. Its fifth holds a vector's components.
    letters = "XYZTCII"[: stored.ndim]
    kept = [(n, a) for n, a in zip(stored.shape, letters, strict=True) if n > 1 or a in "XY"][::-1]
    slope, intercept = header.get_slope_inter()
    image = Image(
        stored.T.reshape([n for n, _ in kept]),
        "".join(a for _, a in kept),
        "grey",
        rescale=UNSCALED if slope is None else (slope, intercept),
        can_rescale=True,
        pixel_size=in_metres(header["pixdim"][2:0:-1], _UNITS.get(header["xyzt_units"] & 7)),
    )
    return Document(NIFTI, [image], native=[("the NIfTI header and affine", header)])


def write(path: Path, document: Document) -> None:
    (image,), ((_, source),) = document.images, document.native
    header = source.copy()
    header.set_data_dtype(image.pixels.dtype.name)
    if image.is_scaled or header.get_slope_inter()[0] is not None:
        header.set_slope_inter(*image.rescale or UNSCALED)
    if document.history:
        header.extensions.append(Nifti1Extension("comment", str(document.history).encode()))
    header.set_data_offset(0)  # which has nibabel place the data after the extensions
    with path.open("wb") as file:
        header.write_to(file)
        file.write(np.ascontiguousarray(image.pixels, header.get_data_dtype()).tobytes())


def comments(path: Path) -> str:
    with open_unzipped(path) as file:
        return b"\n".join(item.content for item in _header(file).extensions).decode("latin-1")
