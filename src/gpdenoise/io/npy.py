"""NumPy's `.npy`. Nothing is unpickled."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from gpdenoise.io.document import Document, Format
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, Wanted, blocks_of, read_raw, working_bytes


def _read(path: Path, stream_above: float = math.inf) -> Document:
    with path.open("rb") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        read = partial(
            read_raw, path.absolute(), file.tell(), shape, dtype, "F" if is_fortran else "C"
        )
    stored = Stored(shape, dtype, read)
    streamed = working_bytes(stored) > stream_above
    image = plain_image(stored, streamed=streamed)
    stored[(-1,) * len(shape)]  # This fails now if the file is cut short.
    return Document(NPY, [replace(image, native=is_fortran and not streamed)])


def _write(path: Path, document: Document) -> None:
    (image,) = document.images
    samples, is_fortran = image.samples(), bool(image.native)
    header = {"descr": samples.dtype.str, "fortran_order": is_fortran, "shape": samples.shape}
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        for _, block in blocks_of(samples, Wanted((1,) * samples.ndim, in_order=True)):
            file.write(np.ascontiguousarray(block.T if is_fortran else block).data)


NPY = Format("NumPy", (".npy",), rb"\x93NUMPY", _read, _write, stream=_read, metadata=())
