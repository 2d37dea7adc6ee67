"""The public function that fits a model to examples."""

import sys
from collections.abc import Sequence

import numpy as np

from gpdenoise.api import checks
from gpdenoise.api.denoising import ModelLike, as_model
from gpdenoise.api.examples import Images, as_pieces
from gpdenoise.estimates.plugin import Plugin
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.pieces import value_range
from gpdenoise.fitting.recipe import Recipe
from gpdenoise.fitting.samples import Sample, advance
from gpdenoise.gp.inductive import View
from gpdenoise.models.model import Model
from gpdenoise.noise.models import Gaussian
from gpdenoise.pipeline.run import frame_of


def fit(
    examples: Images,
    *,
    sigma: float | None = None,
    base: ModelLike = "balanced",
    estimators: Sequence[str] = (),
    seed: int = 0,
    workers: int | None = None,
) -> Model:
    """Fit a GP stage over the base model and any plug-ins to clean examples."""
    start, rng, workers = as_model(base), np.random.default_rng(seed), checks.as_workers(workers)
    plugins = [Plugin(name) for name in estimators]
    for plugin in plugins:
        plugin.function()
    pieces = as_pieces(examples, rng)
    span, samples = np.ptp(value_range(pieces)), []
    for index in rng.permutation(len(pieces))[:100]:
        clean = pieces[index].pixels
        noise = Gaussian(span * 0.02 * 15 ** rng.random() if sigma is None else sigma)
        frame = frame_of(noise.draw(clean, rng), noise, start.tiling)
        samples.append(Sample(frame.noisy, frame.planes_of(clean)))
    split = max(1, len(samples) // 6)
    training, held = samples[split:] or samples, samples[:split]
    view = View(tuple(range(-1, -2 - len(plugins), -1)))
    recipe = Recipe((*start.steps, *plugins, InductivePlan(view, (4, 2, 4))), start.tiling)
    model = recipe.fit(training, held, seed=seed, workers=workers)
    advance(held, model.steps[-1], workers)
    before, after = (
        sum(np.square(sample.estimates[step] - sample.truth).sum() for sample in held)
        for step in (len(start.steps) - 1, -1)
    )
    print(f"{10 * np.log10(before / after):+.2f} dB over the base model", file=sys.stderr)
    return model
