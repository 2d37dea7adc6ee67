"""What the formats that go through Pillow share."""

import threading
from io import BytesIO
from typing import NamedTuple

import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from gpdenoise.arrays import Array
from gpdenoise.io.errors import check_size
from gpdenoise.io.image import Image, bands

NOT_COMPRESSED_AGAIN = "too little changed to compress it again, so its picture is as it was"
_limit_lock = threading.Lock()
_CODING_ERROR = 16  # in mean squared levels: more than a lossy format at high quality adds


def open_as[Opened: ImageFile](plugin: type[Opened], stream: BytesIO) -> Opened:
    # Pillow's own limit is below a 200-megapixel photo, and can be lifted only globally.
    with _limit_lock:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            opened = plugin(stream)
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit
    check_size(opened.width * opened.height)
    return opened


class Coded(NamedTuple):
    """A lossy file's picture as it was compressed, and as it decodes."""

    data: bytes
    pixels: Array

    def serves(self, image: Image, plugin: type[ImageFile], encoded: bytes) -> bool:
        """Whether it is as near to `image` as a new encoding is, on average and at worst."""
        if not (own := _errors(self.pixels, image.pixels)):
            return False
        decoded = np.asarray(open_as(plugin, BytesIO(encoded)))
        new = _errors(
            np.atleast_3d(decoded)[..., : np.atleast_3d(self.pixels).shape[2]], image.pixels
        )
        return not new or (own[0] <= new[0] and own[1] <= new[1])


def _errors(first: Array, second: Array) -> tuple[float, int] | None:
    """The sum of squared differences, and the largest; None as soon as they are clearly large."""
    first, total, largest = first.reshape(second.shape), 0.0, 0
    for band in bands(first):
        difference = np.abs(first[band].astype(np.int32) - second[band])
        total, largest = total + float((difference**2).sum()), max(largest, difference.max())
        if total > _CODING_ERROR * first.size:
            return None
    return total, largest


def to_pillow(image: Image) -> PIL.Image.Image:
    samples = image.interleaved()
    mode = {"grey": "L"}.get(str(image.colour), str(image.colour)) + "A" * (image.alpha is not None)
    return PIL.Image.frombytes(mode, samples.shape[1::-1], samples.data)
