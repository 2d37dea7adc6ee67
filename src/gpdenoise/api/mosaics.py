"""Measuring and posing for a colour filter mosaic, given as (site, ..., y, x)."""

import math
from dataclasses import fields, replace

import numpy as np

from gpdenoise.api import checks
from gpdenoise.api.denoising import Request, pose
from gpdenoise.api.measuring import estimate_noise
from gpdenoise.arrays import Array
from gpdenoise.engine.mosaic import MosaicProblem
from gpdenoise.engine.problem import Problem
from gpdenoise.engine.sites import Blocks, as_seen, join
from gpdenoise.noise import Gaussian, NoiseModel, PoissonGaussian

_WINDOW, _WINDOWS = 256, 4  # pixels a side, and how many along a side, that are measured in grey
_FEWEST_PIXELS = 128**2  # of a site, for its colour to be measured alone
_MOST_UNEVEN = 4
_TINT_BLUR = 3  # so wide that the noise stays nearly white
_LEFT = 0.93  # of white noise's measured variance, once the tint is gone
_TEXTURE = 1.15  # of the variance: by more than this, two measures do not differ by chance


def pose_mosaic(sites: Array, pattern: str, request: Request) -> tuple[Problem, NoiseModel]:
    """As `pose`. Sites help each other if they have three colours and white noise."""
    pattern = as_seen(pattern, sites)
    if (sigma := np.asarray(request.sigma)).shape == (3,) and set(pattern) == set("RGB"):
        request = replace(request, sigma=sigma[Blocks(pattern).colours])
    if request.sigma is None and isinstance(request.noise, str):
        request = replace(
            request, noise=measure_mosaic(sites, pattern, request.axes, request.noise)
        )
    problem, noise = pose(sites, replace(request, across=None))  # Sites are no spectrum.
    grey = request.strength
    colour = grey if request.colour_strength is None else request.colour_strength
    is_white, most = isinstance(noise, Gaussian | PoissonGaussian), max(grey, colour)
    if len(set(pattern)) != 3 or not is_white or not most:
        return problem, noise
    posed = {field.name: getattr(problem, field.name) for field in fields(problem) if field.init}
    posed["noise"] = checks.as_bound(noise.scaled(most), problem.axes)
    return MosaicProblem(**posed, pattern=pattern, shares=(grey / most, colour / most)), noise


def measure_mosaic(sites: Array, pattern: str, axes: str | None, kind: str = "auto") -> NoiseModel:
    """A sensor's photon and read noise, unless another kind is asked for."""
    if kind not in ("auto", "poisson"):
        return estimate_noise(sites, kind, axes=axes)
    pattern = as_seen(pattern, sites)
    # Frames share their noise, unless they are unrelated.
    shape = checks.as_axes(axes, sites).shape_along("IC")
    parameters = np.zeros((3, *shape))
    for place in np.ndindex(*shape[1:-2]):
        frame = np.where(np.equal(shape[1:-2], 1), np.floor_divide(sites.shape[1:-2], 2), place)
        for site, model in enumerate(_measure_frame(sites[:, *frame.tolist()], pattern)):
            for values, value in zip(
                parameters, (model.gain, model.sigma, model.offset), strict=True
            ):
                values[site][place] = value
    is_shared = (parameters == parameters[:, :1]).all()
    return PoissonGaussian(*(parameters[:, :1] if is_shared else parameters))


def _measure_frame(sites: Array, pattern: str) -> list[PoissonGaussian]:
    """Each colour has its own noise if it can, as some cameras white-balance the mosaic.

    But fine texture aliases in a site's few pixels, and passes for noise. It hardly does in the
    grey picture at full resolution, whose noise serves all sites if it is clearly the lower.
    """
    windows = np.array([part for part in _windows(sites) if np.isfinite(part).all()])
    shared = _shared_noise(windows, Blocks(pattern)) if len(windows) else None
    if shared and sites[0].size < _FEWEST_PIXELS:
        return [shared] * len(pattern)
    black = Blocks(pattern).extremes(np.concatenate(windows, axis=1))[0].min() if shared else 0
    by_colour = {
        colour: _from_black(_photon_noise(sites[[letter == colour for letter in pattern]]), black)
        for colour in set(pattern)
    }
    own = [by_colour[letter] for letter in pattern]
    if not shared:
        return own
    levels = windows[..., ::4, ::4].swapaxes(0, 1)
    apart = [model.variance(level).mean() for model, level in zip(own, levels, strict=True)]
    together = shared.variance(levels).mean((1, 2, 3))
    return [shared] * len(own) if np.median(apart - _TEXTURE * together) > 0 else own


def _shared_noise(windows: Array, blocks: Blocks) -> PoissonGaussian:
    """From (window, site, y, x), once shading is as strong in each colour and the tint is gone."""
    darkest, brightest = blocks.extremes(np.concatenate(windows, axis=1))
    black = darkest.min()
    spans = brightest - black
    balance = (spans / spans.max() if spans.any() else spans + 1).clip(1 / _MOST_UNEVEN)
    gains = balance[blocks.colours, None, None]
    balanced = (windows - black) / gains
    grey = _photon_noise(np.array([join(w - blocks.tint(w, _TINT_BLUR)) for w in balanced]))
    # A site's variance is gain * gains * level + floor, and grey has the mean of that over gains².
    gain = grey.gain / np.mean(1 / gains) / _LEFT
    floor = (grey.sigma**2 - grey.gain * grey.offset) / np.mean(1 / gains**2) / _LEFT
    offset = black - floor / gain if floor < 0 else black
    return PoissonGaussian(gain, np.sqrt(max(floor, 0)), offset if gain else 0.0)


def _from_black(model: PoissonGaussian, black: float) -> PoissonGaussian:
    """The same variances, with the noise of the darkest parts stated as read noise."""
    if not model.gain or black <= model.offset:
        return model
    return PoissonGaussian(model.gain, np.sqrt(model.variance(black)), black)


def _photon_noise(planes: Array) -> PoissonGaussian:
    model = estimate_noise(planes, "poisson", axes="TYX")
    assert isinstance(model, PoissonGaussian)
    return model


def _windows(sites: Array) -> list[Array]:
    """Parts that are spread over a frame, or all of a small one but its last, unfilled cells."""
    side, spans = _WINDOW // math.isqrt(len(sites)), []
    for length in (max(length - 1, 1) for length in sites.shape[1:]):
        count = min(max(length // side, 1), _WINDOWS)
        size = side if count == _WINDOWS else length // count
        spans.append([slice(i * length // count, i * length // count + size) for i in range(count)])
    return [sites[:, rows, columns] for rows in spans[0] for columns in spans[1]]
