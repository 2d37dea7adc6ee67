"""A chain that grows a round at a time, and keeps only the rounds that help held-back tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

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
from gpdenoise.fitting.weighing import case, fit_weighing
from gpdenoise.models.model import Model
from gpdenoise.steps import Step
from gpdenoise.steps.gp.inductive import Inductive, View
from gpdenoise.steps.snis.sampling import Snis
from gpdenoise.steps.weighing import Weighing

WORTH_KEEPING = 0.1  # dB on the held-back examples
_WORTH_REWEIGHING = 0.3  # weights of its own cost a model about 0.2 dB on another instrument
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
    parts: dict[str, float] = field(default_factory=dict)  # what each round that was tried gained

    def gain(self, before: int, after: int) -> float:
        """In dB, from one step's estimate to another's."""
        return self.error(before) - self.error(after)

    def error(self, step: int, weighing: Weighing | None = None) -> float:
        """In dB."""
        judges = self.caught_up(self.judges)
        least = 1e-3 * sum(trial.truth.size for trial in judges)
        return 10 * math.log10(max(sum(t.squared_error(step, weighing) for t in judges), least))

    def gain_of(self, step: Step) -> float:
        """What one more step would gain by itself."""
        gain = self.extend([step]).gain(self.best, -1)
        self._truncate(len(self.steps) - 1)
        return gain

    def try_round(
        self,
        name: str,
        steps: Sequence[Step],
        others: Sequence[int] = (),
        least: float = WORTH_KEEPING,
    ) -> float:
        """Add steps and a GP stage over them, and take them back unless they gain `least`."""
        start = len(self.steps)
        self.extend(steps)
        # The best of the inputs is the anchor.
        unordered = {self.best, *range(start, len(self.steps)), *others}
        inputs = tuple(sorted(unordered, key=lambda step: self.gain(step, self.best)))
        patches = sum(trial.truth.size for trial in self.training) / 9
        shapes = int(np.clip(patches / 25_000, 1, 12))
        plan = InductivePlan(View(inputs), (4, 2, shapes), 1000)
        self.extend([plan], int(self.rng.integers(2**31)))
        gain = self.parts[name] = self.gain(self.best, -1)
        if gain > least:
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
        # Only patches of the examples can erase a whole stroke.
        keeps_strokes = any(isinstance(step, Snis) for step in self.steps)
        guarded = fit_guard(stage, generic, trials, self.rng, keeps_strokes=keeps_strokes)
        samples = [self._with_clean_truth(guarded, t) for t in (*self.judges, *foreign[::3])]
        bars = fit_error_bars(guarded, samples)
        bars = replace(bars, variances=bars.variances.clip(min=_LEAST_STD**2))
        weighing = self.extend([guarded])._weighing(foreign[::3], base.weighing)
        return replace(base, steps=tuple(self.steps), error_bars=bars, weighing=weighing)

    def _weighing(self, foreign: Sequence[Trial], inherited: Weighing) -> Weighing:
        """The base's would give the blind network the say that it deserves against the base."""
        if not any(trial.blind for trial in self.judges):
            return inherited
        cases = [
            case(trial.noisy.planes, trial.estimates[-1], trial.blind, trial.truth, self.rng)
            for trial in self.caught_up([*self.training, *foreign])
            if trial.blind
        ]
        if not cases:
            return inherited
        own = fit_weighing(cases)
        if self.judges[0].noise_share:  # a noisy target would widen the error bars
            own = replace(own, variance=inherited.variance)
        gain = self.parts["weighing"] = self.error(-1, inherited) - self.error(-1, own)
        return own if gain > _WORTH_REWEIGHING else inherited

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
