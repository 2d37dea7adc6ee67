"""Each initial estimate on its own, and a way to add yours.

`image` and `sigma` mean what they do in `gpdenoise.denoise`, and so do the keywords `axes`,
`workers` and `progress`.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.api.denoising import ModelLike, as_model, denoise
from gpdenoise.api.examples import Images, as_pieces
from gpdenoise.arrays import Array
from gpdenoise.engine.threads import serial_blas
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.bank import BankPlan
from gpdenoise.models.model import Model, built_in
from gpdenoise.noise.models import NoiseModel
from gpdenoise.steps import plugin
from gpdenoise.steps.bm3d import FULL, PILOT
from gpdenoise.steps.snis.bank import Bank
from gpdenoise.steps.snis.sampling import Snis

__all__ = ["bm3d", "epll", "lssc", "register", "snis"]


def bm3d(image: ArrayLike, sigma: ArrayLike, **options: Any) -> Array:
    """BM3D: hard thresholding and then Wiener filtering of groups of similar patches.

    Dabov, Foi, Katkovnik and Egiazarian, IEEE Transactions on Image Processing, 2007.
    """
    return denoise(image, sigma, model=Model((FULL,), Tiling(halo=32)), **options)


def epll(image: ArrayLike, sigma: ArrayLike, **options: Any) -> Array:
    """EPLL: the image whose patches are likeliest under a Gaussian mixture.

    Zoran and Weiss, International Conference on Computer Vision, 2011.
    """
    return denoise(image, sigma, model=built_in("priors/epll"), **options)


def lssc(image: ArrayLike, sigma: ArrayLike, **options: Any) -> Array:
    """LSSC: similar patches coded with the same few atoms of a learned dictionary.

    Mairal, Bach, Ponce, Sapiro and Zisserman, International Conference on Computer Vision, 2009.
    """
    return denoise(image, sigma, model=built_in("priors/lssc"), **options)


def snis(
    image: ArrayLike,
    sigma: ArrayLike | None = None,
    *,
    model: ModelLike | Images,
    noise: NoiseModel | str | None = None,
    **options: Any,
) -> Array:
    """SNIS: each patch is the mean of clean example patches, weighted by their likelihood.

    `model` gives the examples: a model made by `fit`, or the clean images themselves. The
    likelihood is exact for Gaussian and for pure Poisson noise. Nothing guards against invented
    detail, as it does in `denoise`. In colour, only luma comes from the examples.

    Niknejad, Bioucas-Dias and Figueiredo, "Class-specific image denoising using importance
    sampling".
    """
    # The pilot only tells SNIS the image's brightness, and gives the chroma.
    alone = Model((PILOT, Snis(_bank_of(model))), Tiling())
    return denoise(image, sigma, noise=noise or "auto", model=alone, **options)


def register(name: str, function: plugin.Estimator) -> None:
    """Make `function(image, sigma)` available to `fit(..., estimators=[name])`.

    It is given one tile at a time, perhaps from several threads at once: float64 (y, x) or
    (y, x, 3) in the image's units, with white Gaussian noise of standard deviation `sigma`. It
    returns an array of the same shape. A model file holds only the name, so register it again
    before using the model, or declare it in the entry-point group `gpdenoise.estimators`.
    """
    if not (isinstance(name, str) and name):
        raise TypeError(f"name is {name!r}; give a string")
    if not callable(function):
        raise TypeError(f"function is {function!r}; give a function(image, sigma)")
    plugin.registered[name] = function


def _bank_of(model: ModelLike | Images) -> Bank:
    if isinstance(model, list | tuple | np.ndarray):
        rng = np.random.default_rng(0)
        with serial_blas():
            return BankPlan().fit(as_pieces(model, rng), rng).bank
    for step in reversed(as_model(cast(ModelLike, model)).steps):
        if isinstance(step, Snis):
            return step.bank
    raise ValueError(
        "model holds no examples: it is generic, or SNIS did not help its fit; give a list of "
        "clean images in its place"
    )
