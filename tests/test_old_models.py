"""A file of each released format still opens, and gives what it gave when it was saved."""

from pathlib import Path

import numpy as np
import pytest
from glyphs import noisy, page

import gpdenoise
from gpdenoise.models.file import FORMAT_VERSION

SAVED = Path(__file__).with_name("models")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_an_older_file_gives_the_same_result(version):
    """Each holds a tiny network, both GP stages, SNIS, the guard and the stage for stacks."""
    model = gpdenoise.load_model(SAVED / f"format-{version}.gpd")
    stack = np.stack([noisy(page(99, (4, 4)), seed=seed) for seed in range(2)])
    mean, std, _ = gpdenoise.posterior(stack[0], 40, model=model)
    found = mean, std, gpdenoise.denoise(stack, 40, axes="ZYX", model=model)[0]
    for now, then in zip(found, np.load(SAVED / f"format-{version}.npy"), strict=True):
        assert np.sqrt(np.mean((now - then) ** 2)) < 0.01 * 40
