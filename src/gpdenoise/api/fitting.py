"""The public function that fits a model to examples."""

from collections.abc import Hashable, Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from gpdenoise.api import checks
from gpdenoise.api.denoising import ModelLike, as_model
from gpdenoise.api.examples import Images, as_groups, as_pieces, count_of
from gpdenoise.api.measuring import given_noise
from gpdenoise.api.progress_bar import reporting
from gpdenoise.arrays import Array
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import serial_blas
from gpdenoise.fitting.classes import ClassPlan, Outcome
from gpdenoise.fitting.noisiness import are_noisy
from gpdenoise.fitting.noisy import fit_noisy
from gpdenoise.fitting.pieces import Piece, value_range
from gpdenoise.fitting.synthetic import log_uniform
from gpdenoise.fitting.trials import NoiseSource
from gpdenoise.models.model import Model
from gpdenoise.noise.models import Gaussian, NoiseModel, PoissonGaussian, Rician
from gpdenoise.steps.plugin import Plugin

_SIGMAS = (0.02, 0.3)  # of the examples' range
_PEAKS = (1.0, 300.0)  # photons at white


def fit(
    examples: Images,
    *,
    noisy: Images | None = None,
    sigma: ArrayLike | None = None,
    noise: NoiseModel | str | None = None,
    base: ModelLike = "balanced",
    estimators: Sequence[str] = (),
    groups: Sequence[Hashable] | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Model:
    """Fit a denoiser to one kind of image.

    Parameters
    ----------
    examples : sequence of arrays
        Images, (y, x), (y, x, 3) or stacks of either, of any sizes. One is enough. Of many, a
        random part is used, and they are read one at a time. If they are noisy, the model is
        fitted for their own noise, from whatever repeats among them.
    noisy : sequence of arrays, optional
        Each example's noisy twin, for noise that no formula describes. The examples may then be
        noisy too, if their noise is independent of the twins'.
    sigma : number or one for each colour, optional
        The white Gaussian noise to fit for, in the first example's units. By default, any from 2%
        to 30% of the examples' range. Examples that already have this much are taken to be noisy.
    noise : noise model or str, optional
        Other noise to fit for, or "gaussian", "poisson" or "rician" for a wide range of that kind.
        With `noisy`, this and `sigma` should be what `denoise` will be given.
    base : str, path or Model
        The model to build on, and to fall back on wherever the examples do not explain an image.
    estimators : sequence of str
        More denoisers to build on, by the names given to `estimators.register`.
    groups : sequence, optional
        A label for each example, shared by those of one person, page or volume. By default,
        examples that look alike are taken to be related. Near-duplicates always are.
    seed : int
        The same seed gives the same model, with any number of workers.
    workers, progress
        As for `denoise`. The progress starts again at each stage.

    Returns
    -------
    Model
        `base` itself, if nothing did better on the examples that were held back. Otherwise its
        `gain` says by how much, in dB. It has learned from the examples, and where that gains
        0.3 dB it **holds parts of them**, so it is as private as they are.

    Examples
    --------
    >>> model = fit(pages, sigma=25)  # doctest: +SKIP
    >>> clean = denoise(scan, model=model)  # doctest: +SKIP
    """
    return fit_and_judge(
        examples, noisy, sigma, noise, base, estimators, groups, seed, workers, progress
    ).model


def fit_and_judge(
    examples: Images,
    noisy: Images | None,
    sigma: ArrayLike | None,
    noise: NoiseModel | str | None,
    base: ModelLike,
    estimators: Sequence[str],
    groups: Sequence[Hashable] | None,
    seed: int,
    workers: int | None,
    progress: bool | Progress,
) -> Outcome:
    """`fit`, with what the command needs to report on it."""
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed is {seed!r}; give a whole number of zero or more")
    plan, workers = ClassPlan(as_model(base), _plugins(estimators)), checks.as_workers(workers)
    given, rng = given_noise(sigma, noise), np.random.default_rng(seed)
    labels = None if groups is None else as_groups(groups, count_of(examples, "examples"))
    with reporting(progress, "Fitting") as report, serial_blas():
        if noisy is not None:
            pieces = as_pieces(examples, rng, noisy, given)
            return plan.fit(pieces, labels, None, rng, workers, report)
        pieces = as_pieces(examples, rng)
        fixed = _for_all(given, pieces) if isinstance(given, NoiseModel) else None
        if are_noisy(pieces, fixed):
            pieces = as_pieces(examples, rng, noise=given or "auto")
            return fit_noisy(plan, pieces, labels, rng, workers, report)
        source = (lambda rng: fixed) if fixed else _any_level(str(given or "auto"), pieces)
        return plan.fit(pieces, labels, source, rng, workers, report)


def _plugins(names: Sequence[str]) -> list[Plugin]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"estimators is {names!r}; give a list of registered names")
    plugins = [Plugin(name) for name in dict.fromkeys(names)]
    for plugin in plugins:
        plugin.function()  # a missing one fails now, and not after a minute's work
    return plugins


def _for_all(given: NoiseModel, pieces: Sequence[Piece]) -> NoiseModel:
    colours = {len(piece.pixels) for piece in pieces}
    fixed = given.map_parameters(lambda parameter: _by_colour(parameter, colours))
    if not (fixed.draw(pieces[0].pixels, 0) != pieces[0].pixels).any():
        raise ValueError("sigma or noise adds no noise; give a level above zero, or leave it out")
    return fixed


def _any_level(given: str, pieces: Sequence[Piece]) -> NoiseSource:
    black, white = value_range(pieces)
    dark = min(black, 0)
    sources: dict[str, NoiseSource] = {
        "gaussian": lambda rng: Gaussian((white - black) * log_uniform(rng, *_SIGMAS)),
        "rician": lambda rng: Rician((white - black) * log_uniform(rng, *_SIGMAS)),
        "poisson": lambda rng: PoissonGaussian((white - dark) / log_uniform(rng, *_PEAKS), 0, dark),
    }
    kind = "gaussian" if given == "auto" else given
    if kind not in sources:
        raise ValueError(
            f"noise is {given!r}; give a noise model, one of {', '.join(sources)}, or noisy twins"
        )
    return sources[kind]


def _by_colour(parameter: float | Array, colours: set[int]) -> float | Array:
    values = np.asarray(parameter)
    if values.size == 1:
        return values.item()
    if {values.size} != colours:
        raise ValueError(
            f"sigma or noise has shape {values.shape}, which does not suit every example; "
            "give one value, or three if all of the examples are in colour"
        )
    return values.reshape(-1, 1, 1)
