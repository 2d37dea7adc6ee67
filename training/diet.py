"""The clean images and the noise that built-in networks and models learn from."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import uniform_filter

from gpdenoise import grain
from gpdenoise.arrays import Array, Planes
from gpdenoise.colour import opponent_basis
from gpdenoise.fitting.synthetic import drawing, log_uniform
from gpdenoise.steps import Observed
from training.camera import photograph
from training.specimens import imaged, specimen
from training.textures import texture
from training.warps import built, slanted

GREY = np.array([[0.299, 0.587, 0.114]])
_SPECIMEN_SHARE = {1: 0.1, 3: 0.01}
_PLAIN_SLANTED_BUILT = (0.7, 0.17, 0.13)
_WHITE_CORRELATED_CAMERA = {1: (0.92, 0.04, 0.04), 3: (0.5, 0.07, 0.43)}  # by number of channels


class Diet:
    """Random crops of the photos under a folder, and drawings. Every tenth photo validates."""

    _MOST_TRIES = 2

    def __init__(
        self, folder: Path, *, validation: bool = False, drawn_share: float = 0.14
    ) -> None:
        self._drawn_share = drawn_share
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        chosen = [path for i, path in enumerate(paths) if (i % 10 == 4) == validation]
        if not chosen:
            raise ValueError(f"{folder} has too few images; give the folder of training photos")
        self._photos = [
            np.asarray(photo.resize((int(photo.width * zoom), int(photo.height * zoom))))
            for photo in (Image.open(path).convert("RGB") for path in chosen)
            for zoom in (1, 1, 0.75, 0.5)
        ]

    def clean(self, rng: Generator, side: int, channels: int) -> Array:
        """Luma, or luma and chroma, on the scale of 0 to 255."""
        rgb = drawing(rng, side) if rng.random() < self._drawn_share else self._photo(rng, side)
        rgb = np.rot90(rgb[:: rng.choice([-1, 1])], int(rng.integers(4))) * rng.choice(
            [1, 1, 1, -1]
        )
        if rng.random() < 0.3:
            rgb = rgb[..., rng.permutation(3)]
        mix = GREY if channels == 1 else opponent_basis(np.ones(3))
        return np.tensordot(mix, rgb, (1, 2))

    def scene(self, rng: Generator, side: int, zoom: float) -> Array:
        """Enlarged RGB, as (3, y, x): a camera's pixels are finer than a resized photo's."""
        seen = max(round(side / zoom), 32)
        drawn = rng.random() < self._drawn_share
        rgb = drawing(rng, max(seen, 48)).clip(0, 255) if drawn else self._crop(rng, seen)
        picture = Image.fromarray(np.rot90(rgb, int(rng.integers(4))).astype(np.uint8))
        enlarged = picture.resize((side, side), Image.Resampling.LANCZOS)
        return np.moveaxis(np.asarray(enlarged, np.float64), -1, 0)

    def varied(self, rng: Generator, rgb: Array) -> Array:
        """The photos lack fine texture, steep contrast, strong colour and coloured detail."""
        side, chance = rgb.shape[-1], rng.random(7)
        if chance[6] < 0.14:  # print, or a silhouette
            steep = log_uniform(rng, 1, 6) * (rgb - rgb.mean()) / (rgb.std() + 1)
            dark, light = rng.uniform(3, 50), rng.uniform(150, 250)
            rgb = dark + (light - dark) * (1 + np.tanh(steep + rng.normal())) / 2
        if chance[0] < 0.35:
            rgb = rgb * np.exp(log_uniform(rng, 0.02, 0.22) * texture(rng, side, rgb))
        if chance[1] < 0.15:
            stain = self.scene(rng, side, rng.uniform(1, 3)).mean(0)
            rgb = rgb * np.exp(rng.normal(0, 0.4, (3, 1, 1)) * (stain - stain.mean()) / 128)
        if chance[2] < 0.3:
            rgb = rgb + rng.uniform(0, 1.5) * (rgb - rgb.mean(0))
        if chance[3] < 0.25:
            rgb = 255 * (rgb.clip(0) / 255) ** rng.lognormal(0, 0.55, (3, 1, 1))
        if chance[4] < 0.15:
            tint = rng.lognormal(0, 0.8, (3, 1, 1))
            rgb = rgb * tint / tint.max()
        return rgb[rng.permutation(3) if chance[5] < 0.4 else slice(None)].clip(0, 255)

    def _photographed(self, rng: Generator, side: int, channels: int) -> Array:
        """Clean and noisy samples, cut off the grids of the sensor and of JPEG."""
        top, left = rng.integers(8, size=2)
        scene = self.varied(rng, self.scene(rng, side + 8, rng.uniform(1, 3)))
        pair = np.array(photograph(scene, rng))
        pair = pair[..., top : top + side, left : left + side]
        return pair if channels == 3 else np.tensordot(pair, GREY[0], (1, 0))[:, None].round()

    def noisy(self, rng: Generator, side: int, channels: int) -> tuple[Observed, Planes]:
        """A noisy tile and its truth. Most noise is white."""
        kind = rng.choice(3, p=_WHITE_CORRELATED_CAMERA[channels])
        if kind == 2:
            return _as_measured(rng, *self._photographed(rng, side, channels))
        clean = self.clean(rng, side, channels)
        if kind == 1:
            return with_correlated_noise(rng, clean)
        return with_white_noise(rng, clean, random_sigma(rng))

    def _photo(self, rng: Generator, side: int) -> Array:
        return self._crop(rng, side)

    def _crop(self, rng: Generator, side: int) -> Array:
        """The busiest of a few crops: there is less to learn from sky."""
        photos = [photo for photo in self._photos if min(photo.shape[:2]) >= side]
        crops = []
        for _ in range(rng.integers(1, self._MOST_TRIES + 1)):
            photo = photos[rng.integers(len(photos))]
            top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
            crops.append(photo[top : top + side, left : left + side])
        busiest = max(crops, key=lambda crop: np.abs(np.diff(crop[::4, :, 1] / 1)).mean())
        return busiest.astype(np.float32)


class RichDiet(Diet):
    """More texture, straight edges and repeats than the photos hold: many are portraits."""

    _MOST_TRIES = 5

    def clean(self, rng: Generator, side: int, channels: int) -> Array:
        """Sometimes a microscope's scene, which is softer and fainter than any photo."""
        if rng.random() > _SPECIMEN_SHARE[channels]:
            return super().clean(rng, side, channels)
        stains = np.sqrt([imaged(rng, specimen(rng, side)) + 0.01 for _ in range(channels)])
        stains *= log_uniform(rng, 4, 120) / (stains.std() + 1e-3)
        return np.tensordot(opponent_basis(np.ones(channels)), stains, 1)

    def _photo(self, rng: Generator, side: int) -> Array:
        kind = rng.choice(3, p=_PLAIN_SLANTED_BUILT)
        if kind == 1:
            return slanted(rng, self._crop(rng, 2 * side), side)
        return built(rng, partial(self._crop, rng), side) if kind else self._crop(rng, side)


def random_sigma(rng: Generator) -> float:
    """From 2 to 110 of 255, mostly near 25."""
    low, high = (10, 60) if rng.random() < 0.7 else (2, 110)
    return log_uniform(rng, low, high)


def with_white_noise(rng: Generator, clean: Array, sigma: float) -> tuple[Observed, Planes]:
    """A noisy tile and its truth."""
    truth = _centred(clean / sigma)
    return Observed.white(truth + rng.standard_normal(truth.shape, np.float32)), truth


def with_correlated_noise(rng: Generator, clean: Array) -> tuple[Observed, Planes]:
    """Noise as demosaicing, resizing and compression leave it: blurred, and more so in chroma."""
    channels, shape = len(clean), clean.shape[1:]
    blur = rng.uniform(0.3, 1.2) * np.array([1, *[rng.uniform(1, 3)] * 2])[:channels, None]
    falloff = 1 + (2 * np.pi * blur * grain.OCTAVES) ** 2 / 2
    power = falloff ** -rng.uniform(1, 4) + np.exp(rng.uniform(-8, -2))
    grains = np.array([grain.normalised(row) for row in 0.5 * np.log(power)])
    spectra = np.fft.fft2(rng.standard_normal(clean.shape))
    noise = np.fft.ifft2(spectra * [grain.amplitude(row, shape) for row in grains]).real
    sigma = np.exp(rng.uniform(0.7, 3.2)) * np.array([1, *rng.uniform(0.25, 1, 2)])[:channels]
    truth = _centred(clean / sigma[:, None, None])
    measured = grains + rng.normal(0, 0.06, grains.shape)  # a spectrum is never known exactly
    return Observed((truth + noise).astype(np.float32), measured.astype(np.float32)), truth


def noise_amplitudes(clean: Array, noisy: Array) -> Array:
    """The log amplitude of the noise between two pictures, as (plane, octave)."""
    noise = np.tensordot(opponent_basis(np.ones(len(clean))), noisy - clean, 1)
    power = np.abs(np.fft.fft2(_centred(noise))) ** 2 / noise[0].size + 0.01
    frequency = grain.radial_frequency(noise.shape[1:])
    if (every := noise.shape[1] // 64) > 1:  # a large spectrum is averaged down, to save time
        power = uniform_filter(power, (1, every, every), mode="wrap")[:, ::every, ::every]
        frequency = frequency[::every, ::every]
    fits = (grain.fitted(frequency, plane) for plane in power)
    return np.array([np.log(sigma) + shape for sigma, shape in fits])


def _as_measured(rng: Generator, clean: Array, noisy: Array) -> tuple[Observed, Planes]:
    """A camera's tile, in units of noise that is known no better than one image tells it."""
    amplitudes = noise_amplitudes(clean, noisy)
    amplitudes += rng.normal(0, 0.18) + rng.normal(0, 0.12, len(grain.OCTAVES))
    amplitudes[1:] += rng.normal(0, 0.2) + rng.normal(0, 0.12, len(grain.OCTAVES))
    grains = np.array([grain.normalised(row) for row in amplitudes])
    sigma = np.exp(amplitudes - grains)[:, :1, None]
    clean, noisy = (
        np.tensordot(opponent_basis(np.ones(len(x))), x, 1) / sigma for x in (clean, noisy)
    )
    truth = _centred(clean)
    return Observed((truth + noisy - clean).astype(np.float32), grains.astype(np.float32)), truth


def _centred(planes: Array) -> Planes:
    return np.ascontiguousarray(planes - planes.mean((1, 2), keepdims=True), np.float32)
