"""The one routine that fits a model: step after step, each on what the earlier ones make."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

from gpdenoise.engine.progress import Progress, unreported
from gpdenoise.engine.threads import run_all, serial_blas
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.error_bars import fit_error_bars
from gpdenoise.fitting.samples import Plan, Sample
from gpdenoise.models.model import Model
from gpdenoise.steps import Step, estimates
from gpdenoise.steps.gp.inductive import Inductive


@dataclass
class Chain:
    """A model in the making. Estimates that a sample holds are taken to be the first steps'."""

    training: Sequence[Sample]
    _: KW_ONLY
    workers: int | None = None
    progress: Progress = unreported
    steps: list[Step] = field(default_factory=list)

    @serial_blas()
    def extend(self, steps: Sequence[Step | Plan], seed: int = 0) -> Self:
        """Add steps, and fit those that are only planned."""
        for step in steps:
            self.steps.append(
                step.fit(self.caught_up(self.training), seed) if isinstance(step, Plan) else step
            )
        return self

    def caught_up[Kind: Sample](
        self, samples: Sequence[Kind], stop: int | None = None
    ) -> Sequence[Kind]:
        """The samples, each now with the estimate of every step, or of those before `stop`."""
        steps = self.steps[:stop]

        def work(sample: Sample) -> None:
            due = (self._as_run_on(sample, step) for step in steps[len(sample.estimates) :])
            sample.estimates = estimates(due, sample.noisy, sample.estimates)

        if waiting := [sample for sample in samples if len(sample.estimates) < len(steps)]:
            run_all(work, waiting, self.workers, self.progress)
        return samples

    @serial_blas()
    def model(self, tiling: Tiling, held_back: Sequence[Sample] = ()) -> Model:
        """The steps, with error bars that are fitted on `held_back`, or else on `training`."""
        if not isinstance(last := self.steps[-1], Inductive):
            raise TypeError("a model must end with an inductive stage, which gives its error bars")
        error_bars = fit_error_bars(last, self.caught_up(held_back or self.training, -1))
        return Model(tuple(self.steps), tiling, error_bars)

    def _as_run_on(self, sample: Any, step: Step) -> Step:
        """A step that holds examples must not see those that a sample came from."""
        return step
