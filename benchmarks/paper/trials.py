"""The paper's test images, and each method's scores on them."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gpdenoise import metrics
from gpdenoise.engine.frame import Frame
from gpdenoise.engine.pipeline import frame_of
from gpdenoise.engine.tiling import Tiling
from gpdenoise.noise import Gaussian
from training.paper import TILING

from ..scoring import PEAK, add_noise, read_set
from .models import Method
from .store import KEPT, first_estimates, keep, kept_estimate

HALVED = "bsds500-half"
_SIZES = {"set12": 12, "bsds300": 100, "bsds500": 200, HALVED: 200}
_ONE_TILE = Tiling(side=4096, multiple=TILING.multiple)


class Trial(NamedTuple):
    """Every so many images of a set, at one level of noise."""

    dataset: str
    sigma: int
    every: int = 1

    @property
    def indices(self) -> range:
        return range(0, _SIZES[self.dataset], self.every)

    def run(self, data: Path, methods: Mapping[str, Method], metric: str) -> None:
        """Find each score that is not yet kept."""
        for index, name in product(self.indices, methods):
            score = partial(self._score, data, index, name, methods[name], metric)
            keep(self._entry(index, name, metric), score, Path.write_text)

    def scores(self, method: str, metric: str = "psnr") -> np.ndarray:
        """One for each image, and NaN where there is none yet."""
        entries = (self._entry(index, method, metric) for index in self.indices)
        return np.array([float(path.read_text()) if path.exists() else np.nan for path in entries])

    def _score(self, data: Path, index: int, name: str, method: Method, metric: str) -> str:
        (clean, frame), stem = _case(data, self, index), self._stem(index)
        noisy = frame.noisy
        estimate = kept_estimate(
            stem, name, noisy, lambda: method(noisy, first_estimates(stem, noisy))
        )
        result = frame.mean(estimate)[0].clip(0, PEAK)
        return str(getattr(metrics, metric)(clean, result, data_range=PEAK))

    def _stem(self, index: int) -> Path:
        return KEPT / f"{self.dataset}-{self.sigma}" / str(index)

    def _entry(self, index: int, method: str, metric: str) -> Path:
        return self._stem(index).with_name(f"{index}-{method}.{metric}")


@lru_cache(maxsize=1)
def _case(data: Path, trial: Trial, index: int) -> tuple[np.ndarray, Frame]:
    clean = _images(data / "test", trial.dataset)[index]
    noisy = add_noise(clean, trial.sigma, index)
    return clean, frame_of(noisy[None], Gaussian(trial.sigma), _ONE_TILE)


@cache
def _images(folder: Path, dataset: str) -> list[np.ndarray]:
    if dataset != HALVED:
        return read_set(folder / dataset)
    full = (Image.fromarray(image.astype(np.uint8)) for image in _images(folder, "bsds500"))
    halves = (x.resize((-(-x.width // 2), -(-x.height // 2)), Image.BICUBIC) for x in full)
    return [np.asarray(half, np.float64) for half in halves]
