"""What the blind network learns from. No picture is free of noise: it would learn their tells."""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy.ndimage import gaussian_filter

from gpdenoise.arrays import Array, Floats
from gpdenoise.colour import opponent_basis
from gpdenoise.fitting.synthetic import drawing, log_uniform
from training.blind import instruments
from training.blind.instruments import Pair
from training.blind.prints import printed
from training.camera import photograph, saved
from training.diet import GREY, RichDiet
from training.specimens import imaged, specimen
from training.textures import texture

_PRINTED_SHARE = 0.12


class BlindDiet(RichDiet):
    def __init__(self, folder: Path, *, validation: bool = False) -> None:
        super().__init__(folder, validation=validation, drawn_share=0.12)
        self.kinds = {  # with their shares of the grey pictures, and of the colour ones
            self._camera: (0.17, 0.66),
            self._microscope: (0.31, 0.04),
            self._surface: (0.09, 0),
            self._scan: (0.06, 0),
            self._grain: (0.24, 0.19),
            self._linear: (0.03, 0.03),
            self._nearly_clean: (0.1, 0.08),
        }

    def pair(self, rng: Generator, side: int, channels: int, clean_share: float = 0) -> Floats:
        """The truth and a noisy picture, as (2, luma and chroma, y, x), in units of the noise."""
        shares = [share[channels > 1] for share in self.kinds.values()]
        kind = list(self.kinds)[rng.choice(len(shares), p=shares)]
        if clean_share and rng.random() < clean_share:
            kind = self._nearly_clean
        clean, noisy = kind(rng, side, channels)
        pair = np.einsum("pc,ncyx->npyx", opponent_basis(np.ones(channels)), [clean, noisy])
        if not (sigma := (pair[1] - pair[0]).std()) > 1e-4:
            return self.pair(rng, side, channels)
        if rng.random() < 0.06:  # specks that `outliers` has kept must leave no ring
            ys, xs = rng.integers(side, size=(2, count := rng.integers(1, 12)))
            pair[..., ys, xs] += sigma * rng.choice([-1, 1, 1, 1]) * rng.lognormal(3.5, 0.8, count)
        return ((pair - np.median(pair[0], (1, 2), keepdims=True)) / sigma).astype(np.float32)

    def scene(self, rng: Generator, side: int, zoom: float) -> Array:
        """Sometimes with print over all or a part of it."""
        scene = super().scene(rng, side, zoom)
        if rng.random() < _PRINTED_SHARE:
            edge = max(int(rng.integers(-side, side * 2 // 3)), 0)
            scene[..., edge:] = printed(rng, side)[..., edge:]
        return scene

    def _picture(self, rng: Generator, side: int, channels: int, zoom: float) -> Array:
        return _in_channels(self.varied(rng, self.scene(rng, side, zoom)), channels)

    def _camera(self, rng: Generator, side: int, channels: int) -> Pair:
        """Perhaps resized afterwards, and cut off the grids of the sensor and of JPEG."""
        resized = log_uniform(rng, 0.55, 1.8) if rng.random() < 0.2 else 1
        shot = 2 * round((side + 8) / resized / 2)
        scene = self.scene(rng, shot, max(log_uniform(rng, 0.7, 4), 1))
        if rng.random() < 0.25:  # a painted wall has far less contrast than a photo's subject
            paint = rng.uniform(20, 235) + rng.normal(0, 25, (3, 1, 1))
            scene = (
                paint + (scene - scene.mean((1, 2), keepdims=True)) * log_uniform(rng, 0.02, 0.6)
            ).clip(0, 255)
        pair = [_resized(x, side + 8) for x in photograph(self.varied(rng, scene), rng)]
        if resized != 1:
            pair = [pair[0].clip(0, 255), saved(pair[1], rng)]
        top, left = rng.integers(8, size=2)
        clean, noisy = (
            _in_channels(x[:, top : top + side, left : left + side], channels) for x in pair
        )
        return clean, noisy.round()

    def _subject(self, rng: Generator, side: int) -> Array:
        if rng.random() < 0.72:
            contrast = log_uniform(rng, 0.03, 0.4) * (rng.random() < 0.15)
            return specimen(rng, side) * (np.exp(contrast * texture(rng, side)) if contrast else 1)
        photo = self._picture(rng, side, 1, rng.uniform(1, 2))[0]
        photo = photo * rng.choice([-1, 1])
        return ((photo - photo.min()) / (np.ptp(photo) + 1)) ** rng.uniform(1, 4)

    def _microscope(self, rng: Generator, side: int, channels: int) -> Pair:
        stains = [imaged(rng, self._subject(rng, side)) for _ in range(channels)]
        pairs = [np.array(instruments.photon_counter(rng, stain)) for stain in stains]
        clean, noisy = np.stack([pair / (np.ptp(pair[1]) + 1e-9) for pair in pairs], 1)
        return clean, noisy

    def _surface(self, rng: Generator, side: int, channels: int) -> Pair:
        """Finely textured, as an electron microscope sees it."""
        shapes = specimen(rng, side)
        shapes = 1 + shapes / (shapes.max() + 1e-9) * rng.uniform(-0.9, 2)
        contrast = log_uniform(rng, 0.05, 0.4)
        clean = gaussian_filter(
            shapes * np.exp(contrast * texture(rng, side)), rng.uniform(0.3, 0.9)
        )
        strength = (5 * contrast, 130 * contrast)
        return instruments.grainy(rng, 100 * clean[None], strength, smeared_share=0.25)

    def _scan(self, rng: Generator, side: int, channels: int) -> Pair:
        return instruments.scanner(rng, self._subject(rng, side)[None])

    def _grain(self, rng: Generator, side: int, channels: int) -> Pair:
        scene = self._picture(rng, side, channels, float(rng.choice([1, 1, rng.uniform(1, 3)])))
        if rng.random() < 0.08:  # barely there, as a particle is in ice
            scene = 128 + (scene - scene.mean()) * log_uniform(rng, 0.01, 0.2)
        clean, noisy = instruments.grainy(rng, scene, (2.5, 50), smeared_share=0.62)
        if rng.random() < 0.3 and np.mean((clean < 0) | (clean > 255)) < 0.01:
            clean, noisy = instruments.clipped(clean, noisy, 0, 255)
            noisy = _in_channels(saved(np.broadcast_to(noisy, (3, side, side)), rng), channels)
        return clean, noisy

    def _linear(self, rng: Generator, side: int, channels: int) -> Pair:
        return instruments.linear_sensor(rng, self._picture(rng, side, channels, rng.uniform(1, 2)))

    def _nearly_clean(self, rng: Generator, side: int, channels: int) -> Pair:
        """Sharp, busy texture under faint noise, so that texture is not taken for noise."""
        clean = _in_channels(np.moveaxis(self._photo(rng, side), -1, 0), channels)
        if rng.random() < 0.15:
            clean = _in_channels(np.moveaxis(drawing(rng, side), -1, 0), channels)
            return clean, clean + rng.normal(0, log_uniform(rng, 0.01, 1), clean.shape)
        if rng.random() < 0.25:
            return instruments.grainy(rng, clean, (0.5, 5))
        return clean, (clean + rng.normal(0, log_uniform(rng, 0.4, 4), clean.shape)).round()


def _in_channels(rgb: Array, channels: int) -> Array:
    return rgb if channels == 3 else np.tensordot(GREY, rgb, 1)


def _resized(planes: Array, side: int) -> Array:
    pictures = (Image.fromarray(plane.astype(np.float32)) for plane in planes)
    return np.array([x.resize((side, side), Image.Resampling.BICUBIC) for x in pictures])
