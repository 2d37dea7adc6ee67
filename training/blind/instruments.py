"""Simulated instruments. Each gives the mean of endless exposures, and one exposure."""

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import gaussian_filter, uniform_filter1d
from scipy.signal import lfilter
from scipy.special import i0e, i1e, ndtr

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform
from gpdenoise.grain import radial_frequency
from training.textures import clouds

Pair = tuple[Array, Array]


def photon_counter(rng: Generator, scene: Array) -> Pair:
    """A camera or a photomultiplier, from a few sparse counts to thousands."""
    peak = log_uniform(rng, 1.5, 300) if rng.random() < 0.8 else log_uniform(rng, 100, 5000)
    ground = rng.choice([0.003, 0.03, 0.3, 1, 12], p=[0.2, 0.23, 0.25, 0.25, 0.07]) * rng.random()
    clean = peak * (scene / (np.quantile(scene, 0.99) + 0.02 * scene.max() + 1e-9) + ground)
    counts = rng.poisson(clean).astype(float)
    if rng.random() < 0.5:  # each photon's pulse has a height of its own
        evenness = log_uniform(rng, 1, 10)
        counts = rng.gamma(counts * evenness) / evenness
    read = rng.choice([0, 0.1, 1, 1, 4]) * rng.uniform(0.5, 2)
    tails = np.exp(rng.choice([0, 0.25, 0.5]) * rng.standard_normal(clean.shape))
    noise = counts - clean + read * tails * rng.standard_normal(clean.shape)
    if rng.random() < 0.3:
        noise = _smeared(rng, noise)
    if rng.random() < 0.2:
        noise = noise + banding(rng, clean.shape) * np.sqrt(np.median(noise**2))
    return exported(rng, clean, clean + noise)


def _smeared(rng: Generator, noise: Array) -> Array:
    """By a slow amplifier, by averaging along the line, by resampling, or as film's grain is."""
    match rng.integers(6):
        case 0:
            memory = rng.uniform(0.15, 0.7)
            return lfilter([1 - memory], [1, -memory], noise)
        case 1:
            return uniform_filter1d(noise, int(rng.integers(2, 7)))
        case 2:
            return gaussian_filter(noise, rng.uniform(0.3, 1, 2), axes=(-2, -1))
        case 3:  # and then sharpened
            width = log_uniform(rng, 0.4, 1.5)
            fine, wide = (gaussian_filter(noise, x * width, axes=(-2, -1)) for x in (1, 2.5))
            return fine - rng.uniform(0, 0.7) * wide
        case 4:  # in clumps of every size
            widths = rng.uniform(0.35, 0.7) * np.array([1, 2, 4])
            shares = (widths / widths[0]) ** rng.uniform(-1, 0.7)
            layers = [gaussian_filter(noise, width, axes=(-2, -1)) for width in widths]
            return np.tensordot(shares / shares.sum(), layers, 1)
    return gaussian_filter(noise, rng.uniform(0.35, 1.1), axes=(-2, -1))


def banding(rng: Generator, shape: tuple[int, ...]) -> Array:
    """An offset for each row, and sometimes for each column, in units of the other noise."""
    rows = rng.normal(0, log_uniform(rng, 0.15, 2), (shape[-2], 1))
    columns = rng.normal(0, log_uniform(rng, 0.1, 1), shape[-1]) * (rng.random() < 0.3)
    return rows + columns


def exported(rng: Generator, clean: Array, noisy: Array) -> Pair:
    """Perhaps clipped at either end, and coarsely rounded."""
    if rng.random() < 0.4:
        low, high = np.quantile(noisy, [0.6 * rng.random() ** 3, 1 - 0.45 * rng.random() ** 3])
        if high > low:
            clean, noisy = clipped(clean, noisy, low, high)
    if rng.random() < 0.4:
        step = (noisy - clean).std() * log_uniform(rng, 0.1, 1.2) + 1e-9
        rounded = (noisy / step).round() * step
        clean, noisy = clean + _by_level(clean, rounded - noisy), rounded
    return clean, noisy


def _by_level(level: Array, values: Array) -> Array:
    """The mean of `values` among pixels of a like level."""
    groups = np.array_split(np.argsort(level, axis=None), 16)
    levels, means = (np.array([x.ravel()[g].mean() for g in groups]) for x in (level, values))
    return np.interp(level, levels, means)


def clipped(clean: Array, noisy: Array, low: float, high: float) -> Pair:
    """Clipping moves the mean: by what Gaussian noise would give, and a fitted remainder."""
    sigma = np.sqrt(_by_level(clean, (noisy - clean) ** 2)) + 1e-9
    a, b = (low - clean) / sigma, (high - clean) / sigma
    inside = ndtr(b) - ndtr(a)
    bell = (np.exp(-a * a / 2) - np.exp(-b * b / 2)) / np.sqrt(2 * np.pi)
    mean = low * ndtr(a) + high * ndtr(-b) + clean * inside + sigma * bell
    seen = noisy.clip(low, high)
    return mean + _by_level(clean, seen - mean - inside * (noisy - clean)), seen


def scanner(rng: Generator, scene: Array) -> Pair:
    """MR, whose magnitude is taken from part of k-space, or CT, whose noise is ramp-filtered."""
    side = scene.shape[-1]
    level = (scene.std() + 0.1 * scene.mean() + 1e-6) * log_uniform(rng, 0.03, 1)
    sigma = level * np.exp(rng.uniform(0, 0.4) * clouds(rng, side, 80, 4))
    fy, fx = np.meshgrid(*[fft.fftfreq(side)] * 2, indexing="ij")
    magnitude = rng.random() < 0.55
    if magnitude:
        top, right = np.minimum(rng.uniform(0.22, 0.7) * rng.uniform(0.8, 1.25, 2), 0.51)
        window = (abs(fy) < top) * (abs(fx) < right) * np.exp(-rng.uniform(0, 5) * (fy**2 + fx**2))
        response = window
    else:
        frequency = radial_frequency((side, side))
        window = np.exp(-((frequency / rng.uniform(0.17, 0.6)) ** rng.uniform(2, 4)))
        streaks = np.cos(2 * np.arctan2(fy, fx) + rng.uniform(0, 7)) * rng.uniform(0, 1.5)
        response = window * np.sqrt(frequency * np.exp(streaks) + 0.01)
    clean = fft.ifft2(fft.fft2(scene) * window).real
    white = rng.standard_normal((*scene.shape, 2)).view(complex)[..., 0]
    noise = sigma * fft.ifft2(white * response, norm="ortho") / np.sqrt(np.mean(response**2))
    if not magnitude:
        return clean, clean + noise.real
    x = (clean / sigma) ** 2 / 4
    return sigma * np.sqrt(np.pi / 2) * ((1 + 2 * x) * i0e(x) + 2 * x * i1e(x)), abs(clean + noise)


def grainy(
    rng: Generator,
    scene: Array,
    strength: tuple[float, float] = (3, 60),
    smeared_share: float = 0.4,
) -> Pair:
    """Film, or other noise whose strength follows the level or the place. `scene` is 0 to 255."""
    side = scene.shape[-1]
    noise = rng.standard_normal(scene.shape)
    if rng.random() < 0.1:
        noise *= np.exp(rng.uniform(0.2, 0.6) * rng.standard_normal(scene.shape))
    if rng.random() < 0.35:  # the channels share some of it
        noise = noise[:1] + rng.uniform(0, 1) * (noise - noise[:1])
    if rng.random() < smeared_share:
        noise = _smeared(rng, noise) + rng.choice([0, 0.02, 0.08]) * rng.standard_normal(
            noise.shape
        )
    noise /= noise.std()
    if rng.random() < 0.25:
        noise = noise + banding(rng, scene.shape)
    noise *= log_uniform(rng, *strength) * np.exp(
        rng.choice([0, 0.3]) * rng.normal(size=(len(scene), 1, 1))
    )
    match rng.integers(7):
        case 0:
            noise *= (scene.clip(0) / 128 + log_uniform(rng, 0.01, 0.5)) ** rng.uniform(-0.4, 1)
        case 3 | 4:  # a tone curve leaves the most in the shadows
            noise *= np.exp(rng.uniform(0.2, 0.9) * (1 - scene.clip(30, 255) / 128))
        case 1:
            noise *= np.exp(rng.uniform(0.1, 0.6) * clouds(rng, side, 100, 4))
        case 2:  # a border, with little noise of its own
            edge = rng.integers(side // 8, side * 3 // 4)
            scene = scene.copy()
            scene[:, :edge] = rng.choice([0, rng.uniform(0, 255)])
            noise[:, :edge] *= log_uniform(rng, 0.002, 0.3)
    return exported(rng, scene, scene + noise) if rng.random() < 0.5 else (scene, scene + noise)


def linear_sensor(rng: Generator, scene: Array) -> Pair:
    """Linear light over many stops. `scene` is 0 to 255."""
    field = clouds(rng, scene.shape[-1], 100, 4) * rng.choice([0.5, 30])
    stops = rng.uniform(0, 12) * ndtr(field)
    clean = (
        ((scene.clip(0) / 255) ** rng.uniform(1, 2.2) + 0.01) * 2**stops * log_uniform(rng, 5, 500)
    )
    return clean, rng.normal(rng.poisson(clean), rng.uniform(0, 4))
