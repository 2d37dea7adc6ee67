"""Train the base model's network a little further, on the class's own examples."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.engine.progress import Progress
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.trials import Trial, Trials
from gpdenoise.fitting.tuning.adam import Adam
from gpdenoise.fitting.tuning.backprop import Tunable
from gpdenoise.steps import Step, estimates
from gpdenoise.steps.network import Network, feed

_RATE = 0.002
_STEEPEST = 1.5  # a gradient, over the median of those so far
_SIDE = 96
# An update sums this many parts, whatever the number of workers, so that its bits never differ.
_PARTS, _PART_PIXELS = 2, 16_000
_FOREIGN_SHARE = 0.16  # of the crops, so that it goes on keeping what no example has
# Over the examples, at most. Beyond, the network learns them by heart, and a twin's noise too.
_PASSES, _TWIN_PASSES = 32, 4
_FEWEST_UPDATES = 8


@dataclass(frozen=True)
class Tuning:
    trials: Trials
    workers: int | None
    progress: Progress

    def tuned(
        self, base: Sequence[Step], chosen: Array, pixels: float, rng: Generator
    ) -> Network | None:
        """The first network among `base`, if there is one, after about so many pixels."""
        found = [(i, step) for i, step in enumerate(base) if isinstance(step, Network)]
        if not found:
            return None
        (position, network), pieces = found[0], self.trials.pieces
        pilot, graphs = network.pilot % position, {1: network.grey, 3: network.colour}
        area = sum(pieces[index].area for index in chosen)
        passes = min(pixels / area, _TWIN_PASSES if self.trials.are_twins else _PASSES)
        for channels, graph in graphs.items():
            own = [index for index in chosen if len(pieces[index].pixels) == channels]
            updates = int(passes * sum(pieces[i].area for i in own) / (_PARTS * _PART_PIXELS))
            if updates >= _FEWEST_UPDATES:
                tunable = Tunable(graph)
                self._descend(tunable, base[: pilot + 1], own, updates, rng)
                graphs[channels] = tunable.graph()
        if (graphs[1], graphs[3]) == (network.grey, network.colour):
            return None
        return Network(graphs[1], graphs[3], pilot)

    def _descend(
        self, network: Tunable, pilot: Sequence[Step], own: list[int], updates: int, rng: Generator
    ) -> None:
        optimisers = {
            name: Adam(weights, _RATE, updates, warm_up=1 + updates // 20)
            for name, weights in network.weights.items()
        }

        def gradient_of(crops: list[Trial]) -> dict[str, Floats]:
            tiles = [crop.noisy for crop in crops]
            feeds = [feed(x.planes, estimates(pilot, x)[-1], x.grain) for x in tiles]
            return network.gradient(feeds, np.stack([crop.truth for crop in crops]))

        def work(part_rng: Generator) -> list[dict[str, Floats]]:
            return list(map(gradient_of, self._crops(own, part_rng)))

        norms: list[float] = []
        for update in range(updates):
            parts = run_all(work, rng.spawn(_PARTS), self.workers)
            gradients = [gradient for part in parts for gradient in part]
            summed = {name: reduce(np.add, (x[name] for x in gradients)) for name in optimisers}
            norms.append(math.sqrt(sum(float(np.vdot(x, x)) for x in summed.values())))
            # One wild crop would otherwise throw the network off for good.
            share = min(_STEEPEST * statistics.median(norms) / max(norms[-1], 1e-30), 1)
            for name, optimiser in optimisers.items():
                optimiser.update(share * summed[name])
            self.progress(update + 1, updates)

    def _crops(self, chosen: list[int], rng: Generator) -> Iterable[list[Trial]]:
        """One part's crops, in batches of one shape."""
        by_shape, pixels = defaultdict(list), 0
        while pixels < _PART_PIXELS:
            crop = self.trials.crop(
                int(rng.choice(chosen)), _SIDE, rng.random() < _FOREIGN_SHARE, rng
            )
            by_shape[crop.truth.shape].append(crop)
            pixels += crop.truth[0].size
        return by_shape.values()
