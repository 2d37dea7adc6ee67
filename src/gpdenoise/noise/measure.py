"""Measure an image's noise: by a simple law where that is borne out, and else place by place."""

from collections.abc import Sequence

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.grain import OCTAVES
from gpdenoise.noise import blocks, level, white
from gpdenoise.noise.blocks import Blocks
from gpdenoise.noise.correlated import Camera, Correlated
from gpdenoise.noise.local import Local
from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician
from gpdenoise.noise.survey import pieces, survey
from gpdenoise.noise.white import Bins

KINDS = ("auto", "gaussian", "poisson", "rician", "correlated", "camera", "local")
_WHITE: dict[str, type[NoiseModel]] = {
    model.kind: model for model in (Gaussian, PoissonGaussian, Rician)
}
# Of `misfits`. On training images, simulated noise that follows its law is nearly always below.
_ALLOWED = (0.38, 0.35, 2.0, 0.1)
_AMPLE = 112**2  # pixels: with fewer, the network is less sure


def measure(image: Array, kind: str) -> NoiseModel:
    """One model for all of (..., sample, y, x). A parameter is a number or one for each sample."""
    fine = blocks.sample(image, white.SIZE)
    if fine is None:
        return _plain(kind, white.rough_sigma(image))
    bins = [white.level_profile(fine, sample) for sample in range(len(fine.level))]
    is_white = any(bins) and all(channel.is_white() for channel in bins if channel)
    if not any(bins) or (fine.drawn and not is_white):
        return _plain(kind, np.zeros(len(bins)))
    if kind in _WHITE or not (sample := pieces(image)):
        return _white(fine, bins, kind if kind in _WHITE else "gaussian")
    if kind == "auto" and fine.is_grey_as_colour:
        grey = measure(image[..., :1, :, :], kind)
        if not isinstance(grey, Local):
            return _in_luma(grey, fine)
    elif kind == "auto" and (is_white or _could_be_white(bins)):
        law = _white(fine, bins, kind)
        if _are_counts(law):
            return law
        slack = max(_AMPLE / sum(piece[0].size for piece in sample), 1) ** 0.3
        if np.all(misfits(sample, law) < slack * np.array(_ALLOWED)):
            return law.replaced({"blend": True}) if law.kind == "poisson" else law
    found = survey(sample)
    levels, std, grain = found.curves()
    if kind == "correlated":
        return Correlated.from_grain(np.full(len(std), np.sqrt(np.mean(std**2))), grain.mean(0))
    if kind == "camera":
        return Camera(levels, std, grain)
    return Local(levels, std, grain, found.ceiling(levels))


def _could_be_white(bins: Sequence[Bins | None]) -> bool:
    """In a picture with no flat block, texture makes white noise look a little grainy."""
    return all(channel.noise_share() > 0.8 for channel in bins if channel)


def misfits(sample: list[Array], law: NoiseModel) -> Array:
    """How far noise is from the law's variance, from white, from Gaussian, and from bandless."""
    found = survey(sample, law)
    # Too little shows without the network. A photon law says too much in the dark, to no harm.
    below = found.seen.clip(-0.45 if law.kind == "poisson" else -3, 0)
    off = below + found.sureness * found.nearby.clip(0, 3)
    # Gaussian noise that is clipped has a tail on one side, and the law allows for that.
    counted = found.is_free | (law.kind != "gaussian")
    share, (second, fourth) = found.average(counted), found.average(found.moments * counted)
    tails = (fourth * share - 3 * second**2) / max(second**2, 0.25)
    return np.array([np.sqrt(np.mean(off**2, 1).max()), found.tint(), tails, found.banding])


def _are_counts(law: NoiseModel) -> bool:
    """Only values that come in whole photons are measured so, and that is proof enough."""
    return isinstance(law, PoissonGaussian) and not np.any(law.sigma)


def _in_luma(law: NoiseModel, fine: Blocks) -> Camera:
    """A grey picture's white noise, for the same picture stored as three equal channels."""
    levels = np.unique(np.quantile(fine.level, np.linspace(0, 1, 9)))
    std = np.full_like(levels, np.mean(law.sigma))
    if isinstance(law, PoissonGaussian):
        std = np.sqrt(law.variance(levels))
    return Camera(levels, np.outer([3**0.5, 0, 0], std), np.zeros((3, len(OCTAVES))))


def _plain(kind: str, sigma: Array) -> NoiseModel:
    """White Gaussian noise, as a model of this kind if that can be so plain."""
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
