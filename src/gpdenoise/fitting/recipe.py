"""The one routine that turns a recipe into a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpdenoise.engine.pipeline import Pipeline
from gpdenoise.engine.threads import serial_blas
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.error_bars import fit_error_bars
from gpdenoise.fitting.samples import Plan, Sample, advance
from gpdenoise.models.model import Model
from gpdenoise.steps import Step
from gpdenoise.steps.gp.inductive import Inductive


@dataclass(frozen=True)
class Recipe:
    """Steps, fitted or not. The last is an inductive stage, which gives the error bars."""

    steps: tuple[Step | Plan, ...]
    tiling: Tiling = field(default_factory=Tiling)
    across: Pipeline | None = None

    def fit(
        self,
        samples: Sequence[Sample],
        held_back: Sequence[Sample] = (),
        *,
        seed: int = 0,
        workers: int | None = None,
    ) -> Model:
        """Fit each step on what those before it make of `samples`.

        The error bars are fitted on `held_back` if there are any. Estimates that the samples hold
        already are taken to be those of the first steps; they end with all but the last step's.
        """
        steps: list[Step] = []
        with serial_blas():
            for step in self.steps:
                if steps:
                    waiting = [s for s in (*samples, *held_back) if len(s.estimates) < len(steps)]
                    advance(waiting, steps[-1], workers)
                steps.append(step.fit(samples, seed) if isinstance(step, Plan) else step)
            if not isinstance(steps[-1], Inductive):
                raise TypeError("a recipe must end with an inductive stage")
            error_bars = fit_error_bars(steps[-1], held_back or samples)
        return Model(tuple(steps), self.tiling, error_bars, self.across)
