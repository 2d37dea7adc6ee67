"""Scores of an image against a clean reference: PSNR, SSIM and FSIM."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft, ndimage
from skimage.metrics import structural_similarity

__all__ = ["fsim", "psnr", "ssim"]

Doubles = NDArray[np.float64]

_SSIM_WINDOW = 11
_RGB_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_SCHARR = np.array([[3, 0, -3], [10, 0, -10], [3, 0, -3]]) / 16


def psnr(reference: ArrayLike, image: ArrayLike, *, data_range: float) -> float:
    """Peak signal-to-noise ratio in dB, over all values; infinite for equal images.

    Parameters
    ----------
    reference, image : array_like
        The clean image and the one to score, of any one shape. Neither is clipped.
    data_range : float
        White minus black, in the images' units: 255 for 8 bits.

    Examples
    --------
    >>> psnr([[0, 0]], [[10, -10]], data_range=100)
    20.0
    """
    x, y = _unit_range(reference, image, data_range)
    mse = np.mean((x - y) ** 2)
    return float(-10 * np.log10(mse)) if mse else float("inf")


def ssim(reference: ArrayLike, image: ArrayLike, *, data_range: float) -> float:
    """Structural similarity, with the paper's 11×11 Gaussian window; 1 for equal images.

    Parameters
    ----------
    reference, image : array_like
        Grey (Y, X) or RGB (Y, X, 3). Colour gets the mean of its channels' scores.
    data_range : float
        White minus black, in the images' units.

    References
    ----------
    Wang, Bovik, Sheikh and Simoncelli, "Image quality assessment: from error visibility to
    structural similarity", 2004. doi:10.1109/TIP.2003.819861
    """
    x, y = _unit_range(reference, image, data_range)
    _check_picture(x.shape, smallest=_SSIM_WINDOW)
    return float(
        structural_similarity(
            x,
            y,
            data_range=1,
            channel_axis=2 if x.ndim == 3 else None,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
    )


def fsim(reference: ArrayLike, image: ArrayLike, *, data_range: float) -> float:
    """Feature similarity: FSIM for grey, FSIMc for colour; 1 for equal images.

    As in the paper, the images are first shrunk by the whole factor that brings their shorter
    side nearest to 256 pixels.

    Parameters
    ----------
    reference, image : array_like
        Grey (Y, X) or RGB (Y, X, 3).
    data_range : float
        White minus black, in the images' units.

    References
    ----------
    Zhang, Zhang, Mou and Zhang, "FSIM: a feature similarity index for image quality
    assessment", 2011. doi:10.1109/TIP.2011.2109730
    """
    x, y = _unit_range(reference, image, data_range)
    _check_picture(x.shape, smallest=2)
    # The paper's constants are for 8-bit levels.
    x, y = _shrunk_yiq(255 * x), _shrunk_yiq(255 * y)
    pc_x, pc_y = _phase_congruency(x[0]), _phase_congruency(y[0])
    score = _similarity(pc_x, pc_y, 0.85) * _similarity(_gradient(x[0]), _gradient(y[0]), 160)
    chroma = _similarity(x[1:], y[1:], 200).prod(axis=0)
    # Opposite hues give a negative product, whose power is complex: the real part counts.
    score *= np.abs(chroma) ** 0.03 * np.where(chroma < 0, np.cos(0.03 * np.pi), 1)
    weights = np.maximum(pc_x, pc_y)
    return float(np.average(score, weights=weights if weights.any() else None))


def _unit_range(
    reference: ArrayLike, image: ArrayLike, data_range: float
) -> tuple[Doubles, Doubles]:
    x, y = np.asarray(reference, np.float64), np.asarray(image, np.float64)
    if x.shape != y.shape or not x.size:
        raise ValueError(
            f"reference has shape {x.shape} and image {y.shape}; give two non-empty arrays "
            "of one shape"
        )
    if not 0 < data_range < np.inf:
        raise ValueError(f"data_range is {data_range}; give white minus black, such as 255")
    return x / data_range, y / data_range


def _check_picture(shape: tuple[int, ...], smallest: int) -> None:
    if len(shape) < 2 or shape[2:] not in ((), (3,)) or min(shape[:2]) < smallest:
        raise ValueError(
            f"image has shape {shape}; give grey (Y, X) or RGB (Y, X, 3), "
            f"at least {smallest} pixels a side"
        )


def _similarity(a: Doubles, b: Doubles, constant: float) -> Doubles:
    return (2 * a * b + constant) / (a**2 + b**2 + constant)


def _shrunk_yiq(image: Doubles) -> Doubles:
    """Planes Y, I and Q (only Y for grey), averaged down to about 256 pixels."""
    planes = np.moveaxis(image @ _RGB_TO_YIQ.T, 2, 0) if image.ndim == 3 else image[None]
    step = max(1, int(min(image.shape[:2]) / 256 + 0.5))
    # The origin centres even windows as MATLAB does, which published scores come from.
    smooth = ndimage.uniform_filter(planes, step, mode="constant", origin=step % 2 - 1, axes=(1, 2))
    return smooth[:, ::step, ::step]


def _gradient(plane: Doubles) -> Doubles:
    return np.hypot(*(ndimage.convolve(plane, k, mode="constant") for k in (_SCHARR, _SCHARR.T)))


def _phase_congruency(plane: Doubles) -> Doubles:
    """Kovesi's measure: how far the scales agree in phase, beyond what noise would give."""
    spectrum = fft.fft2(plane)
    energy, amplitude = np.zeros(plane.shape), np.zeros(plane.shape)
    for filters, noise_gain in zip(*_log_gabor_bank(*plane.shape), strict=True):
        responses = fft.ifft2(spectrum * filters, overwrite_x=True)
        amplitudes = np.abs(responses)
        total = responses.sum(axis=0)
        aligned = responses * (total.conj() / (np.abs(total) + 1e-4))
        agreement = (aligned.real - np.abs(aligned.imag)).sum(axis=0)
        # The finest scale is mostly noise, whose energy has a Rayleigh law of this scale.
        rayleigh = np.sqrt(np.median(amplitudes[0] ** 2) / np.log(2) * noise_gain)
        # Its mean plus two deviations; 1.7 is Kovesi's correction for this form of energy.
        threshold = rayleigh * (np.sqrt(np.pi / 2) + 2 * np.sqrt(2 - np.pi / 2)) / 1.7
        energy += np.maximum(agreement - threshold, 0)
        amplitude += amplitudes.sum(axis=0)
    return energy / (amplitude + 1e-9)


@lru_cache(maxsize=4)
def _log_gabor_bank(height: int, width: int) -> tuple[Doubles, Doubles]:
    """Filters (4 orientations, 4 scales, Y, X), and each orientation's noise gain.

    The gain takes noise power at the finest scale to noise power summed over the scales.
    """
    # Kovesi's grid reaches a frequency of 0.5 on odd sides too.
    fy, fx = (fft.fftfreq(n) * n / (n - n % 2) for n in (height, width))
    frequency = fx - 1j * fy[:, None]
    radius = np.abs(frequency)
    radius[0, 0] = 1
    wavelengths = np.array([6, 12, 24, 48])[:, None, None]
    radial = np.exp(-0.5 * (np.log(radius * wavelengths) / np.log(0.55)) ** 2)
    radial /= 1 + (radius / 0.45) ** 30
    radial[:, 0, 0] = 0
    turn = np.angle(frequency * np.exp(-0.25j * np.pi * np.arange(4))[:, None, None])
    angular = np.exp(-0.5 * (turn / (np.pi / 4 / 1.2)) ** 2)
    filters = angular[:, None] * radial
    summed_power = (fft.ifft2(filters.sum(axis=1)).real ** 2).sum(axis=(1, 2)) * radius.size
    return filters, summed_power / (filters[:, 0] ** 2).sum(axis=(1, 2))
