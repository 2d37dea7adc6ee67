"""A model in the making: its steps so far, tried on noisy tiles whose answers are known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.engine.threads import Progress, run_all
from gpdenoise.fitting.bank import OwnedBank
from gpdenoise.fitting.error_bars import fit_error_bars
from gpdenoise.fitting.guard import fit_guard
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.fitting.trials import Trial
from gpdenoise.models.model import Model
from gpdenoise.steps import Step
from gpdenoise.steps.gp.inductive import Inductive, View
from gpdenoise.steps.snis.sampling import Snis

WORTH_KEEPING = 0.02  # dB on the held-back examples


@dataclass
class Chain:
    """The steps so far, and tiles that hold the estimate of each."""

    training: list[Trial]
    judges: list[Trial]
    related: Array
    rng: Generator
    workers: int | None
    progress: Progress | None
    steps: list[Step] = field(default_factory=list)
    best: int = -1
    bank: OwnedBank | None = None

    def extend(self, steps: Sequence[Step]) -> None:
        self.steps += steps
        self._catch_up([*self.training, *self.judges])

    def gain(self, before: int, after: int) -> float:
        """In dB, from one step's estimate to another's."""
        least = 1e-3 * sum(trial.truth.size for trial in self.judges)
        old, new = (sum(t.squared_error(step) for t in self.judges) for step in (before, after))
        return 10 * math.log10(max(old, least) / max(new, least))

    def gain_of(self, step: Step, share: float = 1) -> float:
        """What one more step would gain, if this share of it were mixed into the best so far."""
        self.steps.append(step)
        self._catch_up(self.judges)
        for made in (trial.estimates for trial in self.judges):
            made[-1] = made[self.best] + share * (made[-1] - made[self.best])
        gain = self.gain(self.best, -1)
        self._truncate(len(self.steps) - 1)
        return gain

    def try_round(
        self, steps: Sequence[Step], others: Sequence[int], needed: bool = False
    ) -> float:
        """Add steps and a GP stage over them, and take them back if they gain too little."""
        start = len(self.steps)
        self.extend(steps)
        # The best of the inputs is the anchor.
        unordered = {self.best, *range(start, len(self.steps)), *others}
        inputs = tuple(sorted(unordered, key=lambda step: self.gain(step, self.best)))
        patches = sum(trial.truth.size for trial in self.training) / 9
        shapes = int(np.clip(patches / 25_000, 1, 12))
        plan = InductivePlan(View(inputs), (4, 2, shapes), 1000)
        self.steps.append(plan.fit(self.training, int(self.rng.integers(2**31))))
        self._catch_up(self.judges)
        gain = self.gain(self.best, -1)
        if needed or gain > WORTH_KEEPING:
            self.best = len(self.steps) - 1
        else:
            self._truncate(start)
        return gain

    def finish(self, generic: int, foreign: list[Trial], base: Model) -> Model:
        """Guard the last stage, and fit the error bars."""
        stage = self.steps[-1]
        assert isinstance(stage, Inductive)
        self._truncate(len(self.steps) - 1)
        self._catch_up(foreign)
        familiar = self.training[: len(foreign)]
        guarded = fit_guard(stage, generic, [*familiar, *foreign], self.rng)
        samples = [self._with_clean_truth(guarded, t) for t in (*self.judges, *foreign[::3])]
        error_bars = fit_error_bars(guarded, samples)
        self.steps.append(guarded)
        self._catch_up(self.judges)
        return replace(base, steps=tuple(self.steps), error_bars=error_bars)

    def _with_clean_truth(self, stage: Inductive, trial: Trial) -> Sample:
        """A noisy target gives way to one that errs by as much as the clean image would."""
        if not trial.noise_share:
            return trial
        planes = []
        for prediction in stage.predict(trial.noisy, trial.estimates):
            ys, xs = (centres.astype(int) for centres in prediction.centres)
            errors = self.rng.normal(0, np.sqrt(prediction.variance)).reshape(len(ys), -1)
            prediction.mean[np.ix_(ys, xs)] += errors
            planes.append(prediction.mean)
        return Sample(trial.noisy, np.stack(planes), trial.estimates)

    def _truncate(self, length: int) -> None:
        del self.steps[length:]
        for trial in (*self.training, *self.judges):
            del trial.estimates[length:]

    def _catch_up(self, trials: Sequence[Trial]) -> None:
        def work(trial: Trial) -> None:
            for step in self.steps[len(trial.estimates) :]:
                if self.bank and isinstance(step, Snis) and step.bank is self.bank.bank:
                    strangers = self.bank.without(self.related[trial.piece])
                    trial.estimates.append(step.estimate(trial.noisy, trial.estimates, strangers))
                else:
                    trial.estimates.append(step(trial.noisy, trial.estimates))

        run_all(work, trials, self.workers, self.progress)
