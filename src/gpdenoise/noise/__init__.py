"""Noise models: each has `.sigma`, and can draw a noisy copy of a clean image."""

from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician

__all__ = ["Gaussian", "NoiseModel", "PoissonGaussian", "Rician"]
