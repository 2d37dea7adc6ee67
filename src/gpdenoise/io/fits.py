"""FITS, through Astropy. Every HDU but the science images is copied byte for byte."""

import math
import os
import re
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from astropy.io import fits

from gpdenoise.io.document import Document, open_unzipped
from gpdenoise.io.errors import check_length, check_size
from gpdenoise.io.extras import FITS
from gpdenoise.io.fits_science import UNNAMED, science_of
from gpdenoise.io.image import UNSCALED, Image

_RECORD = 2880
# FITS has only unsigned bytes and signed words. Other integers are stored less this offset.
_OFFSETS = {"int8": -(2**7), "uint16": 2**15, "uint32": 2**31, "uint64": 2**63}
_TIME_AXES = {"TIME", "UTC", "TAI", "TT", "TDB"}


class _Layout(NamedTuple):
    header: Any
    shape: tuple[int, ...]
    tiles: tuple[int, ...] | None
    """The shape of a tile, if the image is compressed."""


def read(path: Path) -> Document:
    document = Document(FITS)
    with (
        fits.open(path, memmap=False, do_not_scale_image_data=True) as hdus,
        open_unzipped(path) as file,
    ):
        check_size(math.prod(getattr(hdus[0], "shape", ())))
        _check_whole(hdus, file)
        images = [hdu for hdu in hdus if hdu.is_image and sum(n > 1 for n in hdu.shape) >= 2]
        science = science_of(images)
        check_size(sum(math.prod(hdu.shape) for hdu in science))
        for position, hdu in enumerate(hdus):
            if hdu in science:
                document.images.append(_image(hdu))
                document.native.append(("the FITS header", None))
            elif re.search("THUMB|PREVIEW", hdu.name) and position:
                document.drop(f"the {hdu.name} extension")
            else:
                if hdu in images:
                    name = f"HDU {position}" if hdu.name in UNNAMED else hdu.name
                    document.note(f"{name} copied unchanged")
                place = hdus.fileinfo(position)
                length = place["datLoc"] + place["datSpan"] - file.seek(place["hdrLoc"])
                document.native.append(("the other HDUs", file.read(length).ljust(length, b"\0")))
    return document


def _check_whole(hdus: Any, file: IO[bytes]) -> None:
    """Astropy passes over an HDU whose header is damaged, and pads one whose data is."""
    last = hdus.fileinfo(len(hdus) - 1)
    file.seek(last["hdrLoc"])
    needed = last["datLoc"] + fits.Header.fromfile(file).data_size
    file.seek(last["datLoc"] + last["datSpan"])
    if file.read(_RECORD).strip(b"\0 \n"):
        raise EOFError("its last HDU is damaged")
    # Many programs leave out the last padding. Part of it shows a cut, with perhaps more to come.
    length = file.seek(0, os.SEEK_END)
    if length != needed:
        check_length(
            last["datLoc"] + last["datSpan"] if hdus[0].header.get("EXTEND") else needed, length
        )


def _image(hdu: Any) -> Image:
    header, stored = hdu.header.copy(), hdu.data
    tiles = tuple(hdu.tile_shape) if isinstance(hdu, fits.CompImageHDU) else None
    pixels = stored.squeeze().astype(stored.dtype.newbyteorder("="))
    rescale = (header.get("BSCALE", 1), header.get("BZERO", 0))
    blank = header.get("BLANK") if pixels.dtype.kind != "f" else None
    if pixels.dtype.kind != "f" and rescale == (1, _OFFSETS.get(_other_sign(pixels).name)):
        pixels, blank = (
            _shifted(pixels),
            blank if blank is None else blank + _OFFSETS[_other_sign(pixels).name],
        )
        rescale = UNSCALED
    kinds = [header.get(f"CTYPE{stored.ndim - i}") for i, n in enumerate(stored.shape) if n > 1]
    axes = "".join("T" if kind in _TIME_AXES else "I" for kind in kinds[:-2]) + "YX"
    pattern = str(header.get("BAYERPAT", "")).strip().upper()
    # A frame of three planes has been demosaicked, though it may keep the keyword.
    is_mosaic = re.fullmatch("[RGBCMY]{4,}", pattern) and pixels.shape[:-2] != (3,)
    return Image(
        pixels,
        axes,
        "grey",
        blank=blank,
        rescale=(float(rescale[0]), float(rescale[1])),
        can_rescale=True,
        mosaic=pattern if is_mosaic and len(pattern) in (4, 16, 36) else "",
        native=_Layout(header, stored.shape, tiles),
    )


def _other_sign(integers: Any) -> np.dtype:
    return np.dtype(f"{'i' if integers.dtype.kind == 'u' else 'u'}{integers.itemsize}")


def _shifted(integers: Any) -> Any:
    """The integers in the type of the other sign, with the lowest still the lowest."""
    flipped = integers.view(f"u{integers.itemsize}") ^ 2 ** (8 * integers.itemsize - 1)
    return flipped.view(_other_sign(integers))


def write(path: Path, document: Document) -> None:
    images = iter(document.images)
    with path.open("wb") as file:
        for _, raw in document.native:
            file.write(raw or _encoded(next(images), document))


def _encoded(image: Image, document: Document) -> bytes:
    source, shape, tiles = image.native
    header, stored = source.copy(), image.pixels.reshape(shape)
    offset = _OFFSETS.get(stored.dtype.name, 0)
    stored = _shifted(stored) if offset else stored
    assert image.rescale
    slope, intercept = image.rescale
    header["BITPIX"] = 8 * stored.itemsize * (-1 if stored.dtype.kind == "f" else 1)
    scaling = {
        "BSCALE": (slope, 1),
        "BZERO": (intercept + slope * offset if image.rescale != UNSCALED else offset, 0),
        "BLANK": (image.blank if image.blank is None else int(image.blank) - offset, None),
    }
    for keyword, (value, default) in scaling.items():
        if value is None:
            header.remove(keyword, ignore_missing=True)
        elif header.get(keyword, default) != value:
            header[keyword] = value
    for keyword, extreme in (("DATAMIN", np.min), ("DATAMAX", np.max)):
        if keyword in header:
            values = np.ma.masked_invalid(image.values()).compressed()
            header[keyword] = extreme(values).item() if values.size else None
    if document.history:
        # The seal has a card of its own, so that it is never cut in two.
        for text in re.split(" (?=sum=)", str(document.history)):
            header.add_history(text)
    had_checksum = "CHECKSUM" in header or "DATASUM" in header
    for keyword in ("CHECKSUM", "DATASUM"):
        header.remove(keyword, ignore_missing=True)
    if tiles:
        return _compressed(stored, header, tiles, had_checksum)
    data = stored.astype(stored.dtype.newbyteorder(">")).tobytes()
    data += bytes(-len(data) % _RECORD)
    if had_checksum:
        kind = fits.PrimaryHDU if "SIMPLE" in header else fits.ImageHDU
        hdu = kind.fromstring(header.tostring().encode() + data, do_not_scale_image_data=True)
        hdu.add_checksum(when="checksum")
        header = hdu.header
    return header.tostring().encode() + data


def _compressed(stored: Any, header: Any, tiles: tuple[int, ...], checksum: bool) -> bytes:
    """A losslessly tile-compressed extension."""
    is_rice = stored.dtype.kind != "f" and stored.itemsize < 8
    hdu = fits.CompImageHDU(
        stored,
        header.copy(),
        name=header.get("EXTNAME"),
        compression_type="RICE_1" if is_rice else "GZIP_2",
        tile_shape=tiles,
        quantize_level=0,
        do_not_scale_image_data=True,
    )
    # The constructor takes its array for physical values, and forgets the scaling.
    hdu.header.update({key: header[key] for key in ("BSCALE", "BZERO", "BLANK") if key in header})
    stream = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(stream, "ignore", checksum=checksum)
    return stream.getvalue()[_RECORD:]


def comments(path: Path) -> str:
    with fits.open(path) as hdus:
        # Cards cut a long text every 72 characters, and lose the spaces before a cut.
        cards = [str(card) for hdu in hdus for card in hdu.header.get("HISTORY", ())]
    return "".join(card.ljust(72) for card in cards)
