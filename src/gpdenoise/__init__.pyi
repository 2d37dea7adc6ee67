from . import estimators, metrics, noise
from .api.denoising import Posterior, denoise, posterior
from .api.measuring import estimate_noise
from .models.model import Model, load_model

__all__ = [
    "Model",
    "Posterior",
    "denoise",
    "estimate_noise",
    "estimators",
    "load_model",
    "metrics",
    "noise",
    "posterior",
]
