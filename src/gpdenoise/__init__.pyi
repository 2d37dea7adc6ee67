from . import estimators, metrics, noise
from .api.denoising import Posterior, denoise, posterior
from .api.fitting import fit
from .api.measuring import estimate_noise
from .models.model import Model, load_model

__all__ = [
    "Model",
    "Posterior",
    "denoise",
    "estimate_noise",
    "estimators",
    "fit",
    "load_model",
    "metrics",
    "noise",
    "posterior",
]
