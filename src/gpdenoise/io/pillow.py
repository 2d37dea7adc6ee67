"""What the formats that go through Pillow share."""

import threading
from io import BytesIO

import PIL.Image
from PIL.ImageFile import ImageFile

from gpdenoise.io.errors import check_size
from gpdenoise.io.image import Image

_limit_lock = threading.Lock()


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


def to_pillow(image: Image) -> PIL.Image.Image:
    samples = image.interleaved()
    mode = {"grey": "L"}.get(str(image.colour), str(image.colour)) + "A" * (image.alpha is not None)
    return PIL.Image.frombytes(mode, samples.shape[1::-1], samples.data)
