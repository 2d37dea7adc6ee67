"""Weigh a built-in model against the blind network, on simulated instruments."""

from pathlib import Path

import numpy as np

from gpdenoise import estimate_noise
from gpdenoise.colour import opponent_basis
from gpdenoise.engine.pipeline import frame_of
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.weighing import Case, case, fit_weighing
from gpdenoise.models.model import Model
from gpdenoise.steps import estimates
from gpdenoise.steps.weighing import Weighing
from training.blind.diet import BlindDiet

_SIDE = 160


def weighing_for(model: Model, data: Path, seed: int, count: int = 600) -> Weighing:
    """Users give it more pictures that are nearly clean than the network learned from."""
    diet = BlindDiet(data)

    def work(index: int) -> Case | None:
        rng, channels = np.random.default_rng([seed, index]), 1 + index % 2 * 2
        basis = opponent_basis(np.ones(channels))
        clean, noisy = np.einsum(
            "pc,npyx->ncyx", basis, diet.pair(rng, _SIDE, channels, clean_share=0.15)
        )
        noise = estimate_noise(noisy, "local", axes="SYX")
        frame = frame_of(noisy, noise, model.tiling)
        if (blind := frame.blind) is None or blind.trust.min() < 0.9:
            return None
        informed = estimates(model.steps, frame.noisy)[-1]
        return case(frame.noisy.planes, informed, blind, frame.planes_of(clean), rng)

    cases = run_all(work, range(count), workers=None)
    return fit_weighing([x for x in cases if x])
