"""The before-and-after picture of the README and the manual."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import gpdenoise
from gpdenoise.arrays import Array
from training.camera import photograph

from .locations import DOCS

CAMERA = 30  # the seed of its settings
CROP = np.s_[20:260, 110:350]
ZOOM = 2  # whole pixels, so that neither JPEG nor the browser smooths the noise
GAP = 8


def panel(image: Array, caption: str) -> Array:
    pixels = image[CROP].round().clip(0, 255).astype(np.uint8).repeat(ZOOM, 0).repeat(ZOOM, 1)
    picture = Image.fromarray(pixels)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(17)
    left, top, right, bottom = draw.textbbox((12, 10), caption, font)
    draw.rectangle((left - 6, top - 6, right + 6, bottom + 6), "black")
    draw.text((12, 10), caption, "white", font)
    return np.asarray(picture)


def main() -> None:
    # NASA's portrait of Eileen Collins, which is in the public domain and not in the training set.
    scene = np.moveaxis(data.astronaut(), -1, 0) / 1
    noisy = np.moveaxis(photograph(scene, np.random.default_rng(CAMERA))[1], 0, -1)
    before = panel(noisy, "a simulated camera at high ISO")
    after = panel(gpdenoise.denoise(noisy), "gpdenoise, default settings")
    path = DOCS / "before-after.jpg"
    both = np.hstack([before, np.full_like(before[:, :GAP], 255), after])
    Image.fromarray(both).save(path, quality=88, subsampling=0, optimize=True)
    print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
