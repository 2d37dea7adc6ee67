"""A pydicom plugin for the kinds of JPEG and JPEG 2000 that Pillow cannot decode."""

from collections.abc import Callable
from functools import partial

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_DECODERS: dict[str, Callable] = {
    uid.JPEGExtended12Bit: partial(imagecodecs.jpeg8_decode, colorspace="GRAYSCALE"),
    uid.JPEGLossless: imagecodecs.jpeg8_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_decode,
    uid.JPEGLSLossless: imagecodecs.jpegls_decode,
    uid.JPEGLSNearLossless: imagecodecs.jpegls_decode,
    uid.JPEG2000Lossless: imagecodecs.jpeg2k_decode,
    uid.JPEG2000: imagecodecs.jpeg2k_decode,
    uid.HTJ2KLossless: imagecodecs.jpeg2k_decode,
    uid.HTJ2KLosslessRPCL: imagecodecs.jpeg2k_decode,
    uid.HTJ2K: imagecodecs.jpeg2k_decode,
}


def is_available(syntax: str) -> bool:
    return syntax in _DECODERS


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    runner.set_option("planar_configuration", 0)
    frame = _DECODERS[runner.transfer_syntax](source)
    return frame.astype(f"<u{runner.bits_allocated // 8}").tobytes()


def register() -> None:
    for syntax in _DECODERS:
        get_decoder(syntax).add_plugin("gpdenoise", (__name__, "decode_frame"))
