"""MRC and MRCS, through mrcfile. The header is copied, with its extension and voxel size."""

import math
import textwrap
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from mrcfile import utils
from mrcfile.mrcinterpreter import MrcInterpreter
from mrcfile.mrcobject import MrcObject

from gpdenoise.arrays import Array
from gpdenoise.engine.regions import Region
from gpdenoise.io.document import Document, History, open_unzipped
from gpdenoise.io.errors import UNUSUAL_SAMPLES, FileError, check_length
from gpdenoise.io.extras import MRC
from gpdenoise.io.image import UNSCALED, Image
from gpdenoise.io.lengths import in_metres
from gpdenoise.io.plain import plain_image
from gpdenoise.io.streams import Stored, Wanted, blocks_of, read_raw, working_bytes

_MODES = (0, 1, 2, 6, 12)  # those of real numbers in whole bytes
_LABEL = 80  # letters
_IMOD, _IMOD_STAMP, _SIGNED_BYTES = slice(152, 160), 1146047817, 1
_ANGSTROMS = 10  # in a nanometre
_VOLUME, _VOLUMES = 1, 401  # space groups


def _header(file: IO[bytes]) -> Any:
    # Many microscopes leave out the stamps that the standard asks for.
    with warnings.catch_warnings(action="ignore"):
        return MrcInterpreter(file, permissive=True, header_only=True).header.copy()


def read(path: Path, stream_above: float = math.inf) -> Document:
    with open_unzipped(path) as file:
        header = _header(file)
        if header.mode not in _MODES:
            raise FileError(UNUSUAL_SAMPLES)
        dtype, shape = _dtype(header), tuple(map(int, utils.data_shape_from_header(header)))
        start, is_zipped = header.nbytes + int(header.nsymbt), not hasattr(file, "raw")
        end, length = start + math.prod(shape) * dtype.itemsize, file.seek(0, 2)
        check_length(end, length)
        file.seek(header.nbytes)
        extension = file.read(start - header.nbytes)
    shape = (*(n for n in shape[:-2] if n > 1), *shape[-2:])
    if is_zipped:
        stored = Stored(shape, dtype, partial(_unzipped, path, start, shape, dtype))
    else:
        stored = Stored(shape, dtype, partial(read_raw, path.absolute(), start, shape, dtype, "C"))
    streamed = not is_zipped and working_bytes(stored) > stream_above
    image = plain_image(stored, streamed=streamed, axes=_axes(header, len(shape), path))
    sides = (header.cella.y / max(header.my, 1), header.cella.x / max(header.mx, 1))
    size = in_metres((side / _ANGSTROMS for side in sides), "nm")
    document = Document(MRC, [replace(image, rescale=UNSCALED, pixel_size=size)])
    document.native = [("the MRC header", (header, extension))]
    if length > end:
        document.drop("what follows the data")
    return document


stream = read


def _unzipped(
    path: Path, start: int, shape: tuple[int, ...], dtype: np.dtype, region: Region
) -> Array:
    with open_unzipped(path) as file:
        return np.frombuffer(file.read(), dtype, math.prod(shape), start).reshape(shape)[region]


def _dtype(header: Any) -> np.dtype:
    """The standard's bytes have a sign. IMOD's have none, unless it says so."""
    dtype = utils.data_dtype_from_header(header)
    stamp, flags = np.frombuffer(header.tobytes()[_IMOD], header.mode.dtype)
    is_unsigned = header.mode == 0 and stamp == _IMOD_STAMP and not flags & _SIGNED_BYTES
    return np.dtype(np.uint8) if is_unsigned else dtype


def _axes(header: Any, ndim: int, path: Path) -> str:
    """A stack's images are unrelated. IMOD marks its volumes by their sampling alone."""
    is_volume = header.mz == header.nz or (header.ispg >= _VOLUME and header.mz > 1)
    is_particles = ".mrcs" in map(str.lower, path.suffixes)
    return {2: "YX", 3: "ZYX" if is_volume and not is_particles else "IYX", 4: "IZYX"}[ndim]


def write(path: Path, document: Document) -> None:
    (image,) = document.images
    source, extension = document.native[0][1] if document.native else (_new_header(image), b"")
    header, dtype = source.copy(), image.pixels.dtype
    if dtype.name != _dtype(header).name:
        header.mode = utils.mode_from_dtype(dtype)  # which widens unsigned bytes
        if not np.can_cast(dtype, _dtype(header)):  # Signed ones would be read as IMOD's.
            header.mode = utils.mode_from_dtype(np.dtype(np.int16))
    if document.history:
        _add_history(header, document.history, document)
    dtype = _dtype(header)
    summaries: list[tuple[float, ...]] = []
    with path.open("wb") as file:
        file.write(bytes(header.nbytes) + extension)
        for _, block in blocks_of(image.pixels, Wanted((1,) * image.pixels.ndim, in_order=True)):
            file.write(np.ascontiguousarray(block, dtype).data)
            summaries += map(_summary, np.array_split(block.ravel(), math.ceil(block.size / 2**20)))
        counts, lows, highs, means, variances = np.array(summaries).T
        header.dmin, header.dmax = lows.min(), highs.max()
        header.dmean = mean = np.average(means, weights=counts)
        header.rms = np.sqrt(np.average(variances + (means - mean) ** 2, weights=counts))
        file.seek(0)
        file.write(header.tobytes())


def _summary(values: Array) -> tuple[float, ...]:
    values = values.astype(np.float64)
    return values.size, values.min(), values.max(), values.mean(), values.var()


def _new_header(image: Image) -> Any:
    *outer, height, width = image.pixels.shape
    if image.sample_axis is not None or len(outer) > 2 or not image.axes.endswith("YX"):
        raise FileError("has channels or axes that MRC cannot hold; write to a .tif")
    new = MrcObject()
    new._create_default_attributes()
    header = new.header
    header.nx, header.ny, header.nz = width, height, math.prod(outer)
    is_volume = len(outer) == 2 or image.axes == "ZYX"
    header.mx, header.my, header.mz = width, height, outer[-1] if is_volume else 1
    header.ispg = _VOLUMES if len(outer) == 2 else int(is_volume)
    header.nlabl, header.label = 0, b""
    if image.pixel_size:
        y, x = (side * 1e9 * _ANGSTROMS for side in image.pixel_size)
        header.cella = x * width, y * height, 0
    return header


def _labels(header: Any) -> list[bytes]:
    return [label.rstrip() for label in header.label[: max(header.nlabl, 0)].tolist()]


def _add_history(header: Any, history: History, document: Document) -> None:
    new = [line.encode() for line in textwrap.wrap(str(history), _LABEL, break_on_hyphens=False)]
    old, room = _labels(header), len(header.label) - len(new)
    if len(old) > room:
        document.drop("the last labels, to make room for the history")
    labels = old[:room] + new
    header.nlabl = len(labels)
    header.label = [label.ljust(_LABEL) for label in labels] + [b""] * (room - len(old[:room]))


def comments(path: Path) -> str:
    with open_unzipped(path) as file:
        return b" ".join(_labels(_header(file))).decode("latin-1")
