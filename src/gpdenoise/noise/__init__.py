"""Noise models: each has `.sigma`, and can draw a noisy copy of a clean image."""

from gpdenoise.noise.correlated import Camera, Correlated
from gpdenoise.noise.local import Local
from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician
from gpdenoise.noise.separate import Separate
from gpdenoise.noise.series import Series

__all__ = [
    "Camera",
    "Correlated",
    "Gaussian",
    "Local",
    "NoiseModel",
    "PoissonGaussian",
    "Rician",
    "Separate",
    "Series",
]
