"""Shadows in which read noise is about as strong as a photon or two."""

import numpy as np
import pytest

import gpdenoise
from gpdenoise.noise import PoissonGaussian


@pytest.mark.parametrize("electrons", [1, 2])
def test_read_noise_leaves_no_dark_specks(electrons):
    noise, clean = PoissonGaussian(4, 4 * electrons, 500), np.full((128, 128), 502.0)
    error = gpdenoise.denoise(noise.draw(clean, 0), noise=noise, model="fast") - clean
    assert error.min() > -0.6 * noise.sigma
    assert abs(error.mean()) < 0.05 * noise.sigma
