"""Measure an image's noise, and choose the simplest model that explains it."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.grain import OCTAVES, normalised
from gpdenoise.noise import blocks, level, meter, spectrum, white
from gpdenoise.noise.blocks import Blocks
from gpdenoise.noise.correlated import Camera, Correlated
from gpdenoise.noise.meter import Reading
from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician
from gpdenoise.noise.spectrum import Spectrum
from gpdenoise.noise.white import Bins

KINDS = ("auto", "gaussian", "poisson", "rician", "correlated", "camera")
_WHITE: dict[str, type[NoiseModel]] = {
    model.kind: model for model in (Gaussian, PoissonGaussian, Rician)
}
_SHARED = 0.35  # a correlation between channels that their own noise would not show
_FEWEST_BLOCKS = 6  # that do not overlap, for a spectrum
_AMPLE_BLOCKS = 300  # below this, a patch of texture passes for noise more easily


def measure(image: Array, kind: str) -> NoiseModel:
    """One model for all of (..., sample, y, x). A parameter is a number or one for each sample."""
    fine = blocks.sample(image, white.SIZE)
    if fine and fine.is_grey_as_colour and kind in ("auto", "camera"):
        return _in_luma(measure(image[..., :1, :, :], kind), fine)
    if fine is None:
        return _plain(kind, white.rough_sigma(image))
    bins = _profiles(fine)
    is_white = all(channel.is_white() for channel in bins if channel)
    if not any(bins) or (fine.drawn and not is_white):
        return _plain(kind, np.zeros(len(bins)))
    if kind in _WHITE:
        return _white(fine, bins, kind)

    covariance = white.channel_covariance(fine)
    std = np.sqrt(np.diag(covariance))
    shared = np.any(np.abs(covariance - np.diag(std**2)) > _SHARED * np.outer(std, std))
    plane_bins = cache(lambda: _profiles(fine.in_planes()))
    if is_white and shared:
        # JPEG can leave each channel's noise nearly white, and the chroma's coarse.
        is_white = all(plane.is_white() for plane in plane_bins() if plane)
    if kind != "auto" or not is_white:
        coarse = blocks.sample(image, spectrum.SIZE)
        if coarse and coarse.level.shape[1] * coarse.independence >= _FEWEST_BLOCKS:
            reading = meter.read(coarse := coarse.in_planes())
            model = _grainy(coarse, reading, kind, std, bool(shared))
            if kind != "auto" or _is_worth_the_risk(model, coarse, reading):
                return model
        elif kind != "auto":
            return _plain(kind, np.asarray(_white(fine, bins, "gaussian").sigma))
    if shared or any(level.is_irregular(channel) for channel in bins if channel):
        return _white_camera(plane_bins())
    return _white(fine, bins, kind)


def _profiles(fine: Blocks) -> list[Bins | None]:
    return [white.level_profile(fine, sample) for sample in range(len(fine.level))]


def _in_luma(grey: NoiseModel, fine: Blocks) -> Camera:
    """A grey picture's noise, for the same picture stored as three equal channels."""
    levels = np.unique(np.quantile(fine.level, np.linspace(0, 1, 9)))
    std, grain = np.full_like(levels, np.mean(grey.sigma)), np.zeros(len(OCTAVES))
    if isinstance(grey, PoissonGaussian):
        std = np.sqrt(grey.variance(levels))
    elif isinstance(grey, Correlated):
        grain = grey.grain
    elif isinstance(grey, Camera):
        levels, std, grain = grey.levels, grey.std[0], grey.grain[0]
    return Camera(levels, np.outer([3**0.5, 0, 0], std), np.tile(grain, (3, 1)))


def _plain(kind: str, sigma: Array) -> NoiseModel:
    """White Gaussian noise, as a model of this kind."""
    sigma, flat = np.atleast_1d(sigma), np.zeros(len(OCTAVES))
    if kind == "camera":
        std = np.full((len(sigma), 1), np.sqrt(np.mean(sigma**2)))
        return Camera(np.zeros(1), std, np.tile(flat, (len(sigma), 1)))
    if kind == "correlated":
        return Correlated.from_grain(sigma, flat)
    if kind == "poisson":
        return PoissonGaussian(0.0, sigma)
    return Rician(sigma) if kind == "rician" else Gaussian(sigma)


def _white(fine: Blocks, bins: Sequence[Bins | None], kind: str) -> NoiseModel:
    noisy = [i for i, channel in enumerate(bins) if channel]
    channels = [level.Channel(b, fine.least[i], fine.step[i]) for i, b in enumerate(bins) if b]
    kind = level.simplest(channels) if kind == "auto" else kind
    fits = [getattr(channel, kind).parameters for channel in channels]
    parameters = {name: np.zeros(len(bins)) for name in fits[0]}
    for name, values in parameters.items():
        values[noisy] = [fit[name] for fit in fits]
    return _WHITE[kind](**parameters)


def _white_camera(bins: Sequence[Bins | None]) -> Camera:
    levels = np.unique(next(plane.level for plane in bins if plane))
    std = [level.std_at(levels, plane) if plane else np.zeros(len(levels)) for plane in bins]
    if len(std) == 3 and bins[0] and not bins[0].is_white():
        # Fine texture is nearly all luma, so chroma says how much of this can be noise.
        std[0] = np.minimum(std[0], 2 * np.maximum(*std[1:]))
    return Camera(levels, np.array(std), np.zeros((len(bins), len(OCTAVES))))


def _is_worth_the_risk(model: NoiseModel, planes: Blocks, reading: Reading) -> bool:
    """The more of the picture's contrast that grain makes up, the surer it must be to be noise."""
    contrast = np.sqrt(planes.level.var() + np.mean(planes.coefficients**2) * planes.unit**2)
    prominence = np.mean(model.sigma) / contrast
    evidence = min(planes.level.shape[1] * planes.independence / _AMPLE_BLOCKS, 1)
    return bool(reading.picture < max(1 / (1 + (prominence / 0.1) ** 4), 0.25 * evidence, 0.03))


def _grainy(
    planes: Blocks, reading: Reading, kind: str, channel_std: Array, shared: bool
) -> NoiseModel:
    spectrum_of = partial(spectrum.plane_spectrum, planes, by_level=kind != "correlated")
    luma = spectrum_of(0)
    levels, distinct = np.unique(luma.levels, return_index=True)
    if kind != "correlated" and reading.camera > reading.steady:
        grain, curve = np.array([normalised(row) for row in reading.amplitudes]), luma.std[distinct]
        sigma = np.exp(reading.amplitudes - grain)[:, :1]
        return Camera(levels, sigma * curve / np.sqrt(np.mean(curve**2)), grain)
    spectra = [luma, *map(spectrum_of, range(1, len(planes.level)))]
    std = np.array([plane.std[distinct] for plane in spectra])
    grain = np.array([plane.grain for plane in spectra])
    if kind == "correlated" or (kind == "auto" and not shared and _are_uniform(spectra)):
        sigma = channel_std * np.sqrt(np.mean(std**2) / np.mean(channel_std**2))
        return Correlated.from_grain(sigma, grain.mean(0))
    return Camera(levels, std, grain)


def _are_uniform(spectra: Sequence[Spectrum]) -> bool:
    same_grain = np.ptp([plane.grain[1:] for plane in spectra], axis=0).max() < 0.35
    return bool(same_grain) and not any(np.ptp(plane.std) for plane in spectra)
