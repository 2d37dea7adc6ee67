"""How each file that gpdenoise ships is made."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpdenoise.engine.tiling import Tiling
from gpdenoise.models.model import BUILT_IN, Model, built_in
from gpdenoise.steps import weighing
from gpdenoise.steps.network import Network
from training import paper, presets, priors, text
from training.blind.weighing import weighing_for
from training.diet import RichDiet


class Ingredients(NamedTuple):
    data: Path
    checkpoint: Path | None  # of a network to use in place of the one that `balanced` holds
    seed: int

    def network(self) -> Network:
        if self.checkpoint is None:
            return next(step for step in built_in("balanced").steps if isinstance(step, Network))
        from training.export import graph
        from training.loop import trained
        from training.unet import UNet

        network = trained(UNet(), self.checkpoint)
        return Network(graph(network, 1), graph(network, 3), keeps_mean=True)


# In order: each may use those before it.
BUILDERS: dict[str, Callable[[Ingredients], Model]] = {
    "priors/epll": lambda i: Model((priors.fit_epll(i.data, i.seed),), Tiling(384, 12, 24)),
    "priors/lssc": lambda i: Model((priors.fit_lssc(i.data, i.seed),), Tiling(384, 24, 24)),
    "fast": lambda i: presets.fast(RichDiet(i.data), i.seed),
    "balanced": lambda i: presets.balanced(RichDiet(i.data), i.seed, i.network()),
    "best": lambda i: presets.best(RichDiet(i.data), i.seed, i.network()),
    "paper": lambda i: paper.paper_model(i.data, i.seed),
    "text": lambda i: text.text_model(i.seed),
}


def rebuild(name: str, ingredients: Ingredients) -> None:
    model = BUILDERS[name](ingredients)
    if name in ("fast", "balanced", "best"):
        model = replace(model, weighing=weighing_for(model, ingredients.data, ingredients.seed))
    if name == "balanced":
        np.savez(weighing.WEIGHTS, **vars(model.weighing))
    model.save(BUILT_IN / f"{name}.gpd")
    built_in.cache_clear()
