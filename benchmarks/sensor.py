"""A simulated camera: from a picture to a noisy mosaic, into a DNG, and back through LibRaw."""

from io import BytesIO

import numpy as np
import rawpy
import tifffile

from gpdenoise.noise import PoissonGaussian

BAYER = "RGGB"
XTRANS = "GGRGGB" + "GGBGGR" + "BRGRBG" + "GGBGGR" + "GGRGGB" + "RBGBRG"
BLACK, WHITE = 2048, 16383
READ_NOISE = 2  # electrons
CAMERA_FROM_XYZ = np.array([[0.65, -0.12, -0.09], [-0.38, 1.16, 0.25], [-0.04, 0.15, 0.60]])
_XYZ_FROM_SRGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_CAMERA_FROM_SRGB = CAMERA_FROM_XYZ @ _XYZ_FROM_SRGB
_CAMERA_FROM_SRGB /= _CAMERA_FROM_SRGB.sum(1).max()
NEUTRAL = _CAMERA_FROM_SRGB.sum(1)


def colours(pattern: str, shape: tuple[int, ...]) -> np.ndarray:
    """0, 1 or 2 for each pixel."""
    side = round(len(pattern) ** 0.5)
    cell = np.reshape(["RGB".index(letter) for letter in pattern], (side, side))
    return cell[np.ix_(np.arange(shape[0]) % side, np.arange(shape[1]) % side)]


def linear(picture: np.ndarray) -> np.ndarray:
    """The camera's three levels, for sRGB from 0 to 255."""
    x = picture / 255
    light = np.where(x < 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    return BLACK + (WHITE - BLACK) * light @ _CAMERA_FROM_SRGB.T


def mosaic(picture: np.ndarray, pattern: str = BAYER) -> np.ndarray:
    return np.choose(colours(pattern, picture.shape), np.moveaxis(linear(picture), -1, 0))


def noise(electrons: float) -> PoissonGaussian:
    """For a sensor that holds so many electrons at white."""
    gain = (WHITE - BLACK) / electrons
    return PoissonGaussian(gain, READ_NOISE * gain, BLACK)


def exposed(clean: np.ndarray, electrons: float, seed: int = 0) -> np.ndarray:
    return noise(electrons).draw(clean, seed).round().clip(0, WHITE).astype(np.uint16)


def _fractions(values: np.ndarray) -> list[int]:
    return [n for value in np.ravel(values) for n in (round(value * 10_000), 10_000)]


def dng_tags(pattern: str = BAYER) -> dict[int, tuple]:
    """tifffile's type, count and value for each. An empty pattern is for three colours a pixel."""
    tags = {
        50706: (1, 4, bytes([1, 4, 0, 0])),  # DNGVersion
        50708: (2, 0, "Simulated sensor"),  # UniqueCameraModel
        50714: (4, 1, BLACK),
        50717: (4, 1, WHITE),
        50721: (10, 9, _fractions(CAMERA_FROM_XYZ)),
        50728: (5, 3, _fractions(NEUTRAL)),
        50778: (3, 1, 21),  # The matrix is for D65.
    }
    side = round(len(pattern) ** 0.5)
    cell = bytes("RGB".index(letter) for letter in pattern)
    return tags | ({33421: (3, 2, (side, side)), 33422: (1, len(cell), cell)} if pattern else {})


def write_dng(file, frame: np.ndarray, tags: dict[int, tuple] | None = None, **options) -> None:
    tags = dng_tags() if tags is None else tags
    tifffile.imwrite(
        file,
        frame,
        photometric="cfa" if 33422 in tags else "linear_raw",
        planarconfig="contig" if frame.ndim == 3 else None,
        extrasamples=False,
        metadata=None,
        subfiletype=0,
        extratags=[(code, *tag) for code, tag in tags.items()],
        **options,
    )


def developed(frame: np.ndarray, pattern: str = BAYER, **options) -> np.ndarray:
    """sRGB from 0 to 255, by LibRaw's default demosaicking unless `options` name another."""
    file = BytesIO()
    write_dng(file, frame.round().clip(0, 2**16 - 1).astype(np.uint16), dng_tags(pattern))
    file.seek(0)
    with rawpy.imread(file) as raw:
        plain = {"no_auto_bright": True, "adjust_maximum_thr": 0, "gamma": (2.4, 12.92)}
        return raw.postprocess(use_camera_wb=True, output_bps=16, **plain, **options) / 257
