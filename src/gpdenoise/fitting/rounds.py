"""A chain that grows a round at a time, and keeps only the rounds that help held-back tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.fitting.bank import OwnedBank
from gpdenoise.fitting.chain import Chain
from gpdenoise.fitting.error_bars import fit_error_bars
from gpdenoise.fitting.guard import fit_guard
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.fitting.trials import Trial
from gpdenoise.models.model import Model
from gpdenoise.steps import Step
from gpdenoise.steps.gp.inductive import Inductive, View

WORTH_KEEPING = 0.02  # dB on the held-back examples
# Of the noise's. Where the examples are blank, a new image may hold detail too faint to be seen.
_LEAST_STD = 0.06


@dataclass
class Rounds(Chain):
    training: Sequence[Trial]
    judges: Sequence[Trial]
    related: Array
    rng: Generator
    best: int = -1
    bank: OwnedBank | None = None

    def gain(self, before: int, after: int) -> float:
        """In dB, from one step's estimate to another's."""
        judges = self.caught_up(self.judges)
        least = 1e-3 * sum(trial.truth.size for trial in judges)
        old, new = (sum(t.squared_error(step) for t in judges) for step in (before, after))
        return 10 * math.log10(max(old, least) / max(new, least))

    def gain_of(self, step: Step, share: float = 1) -> float:
        """What one more step would gain, if this share of it were mixed into the best so far."""
        self.extend([step])
        for made in (trial.estimates for trial in self.caught_up(self.judges)):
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
        self.extend([plan], int(self.rng.integers(2**31)))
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
        trials = self.caught_up([*self.training[: len(foreign)], *foreign])
        guarded = fit_guard(stage, generic, trials, self.rng)
        samples = [self._with_clean_truth(guarded, t) for t in (*self.judges, *foreign[::3])]
        bars = fit_error_bars(guarded, samples)
        bars = replace(bars, variances=bars.variances.clip(min=_LEAST_STD**2))
        return replace(base, steps=tuple(self.extend([guarded]).steps), error_bars=bars)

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

    def _as_run_on(self, sample: Trial, step: Step) -> Step:
        return self.bank.barring(self.related[sample.piece], step) if self.bank else step
