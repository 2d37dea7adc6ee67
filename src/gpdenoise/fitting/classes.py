"""Fit a model to one class of image: add rounds to a base model for as long as they help."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.estimates.snis import GuidedSnis, Snis
from gpdenoise.fitting.bank import BankPlan, OwnedBank
from gpdenoise.fitting.error_bars import fit_error_bars
from gpdenoise.fitting.guard import fit_guard
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.relatives import hold_back, relatives
from gpdenoise.fitting.samples import Sample
from gpdenoise.fitting.trials import NoiseSource, Trial, Trials
from gpdenoise.gp.inductive import Inductive, View
from gpdenoise.gp.transductive import Transductive
from gpdenoise.models.model import Model
from gpdenoise.patches.matching import Search
from gpdenoise.pipeline.threads import Progress, run_all, serial_blas
from gpdenoise.steps import Step

_REPEATS = Transductive(Search(count=25, window=32, stride=4))
_SNIS_ROUNDS = 2
_LEAST_FOREIGN = 300_000  # pixels
# Decibels on the held-back examples.
_WORTH_KEEPING = 0.02
_WORTH_REPEATING = 0.8
_RECURRING = 1.0


class Outcome(NamedTuple):
    model: Model
    gain: float  # dB over the base model, on the held-back examples
    held_back: list[Piece]
    source: NoiseSource | None  # of the noise that was put on them, unless they have twins
    independent: bool  # whether they come from other examples than those that were fitted

    @property
    def holds_examples(self) -> bool:
        return any(isinstance(step, Snis) for step in self.model.steps)


@dataclass(frozen=True)
class ClassPlan:
    base: Model
    estimators: Sequence[Step] = ()
    pixels: float = 2.6e6  # of noisy tiles to fit on
    bank: BankPlan = field(default_factory=BankPlan)

    def fit(
        self,
        pieces: Sequence[Piece],
        groups: Array | None,
        source: NoiseSource | None,
        rng: Generator,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> Outcome:
        with serial_blas():
            related = relatives(pieces, groups)
            fitted, held = hold_back(related.possible, rng)
            trials = Trials(pieces, source, self.base.tiling)
            training = trials.drawn(fitted, self.pixels, rng)
            judges = trials.drawn(held, self.pixels / 7, rng)
            chain = _Chain(training, judges, related.possible, rng, workers, progress)
            generic = self._start(chain)
            # An estimator that beats the base still needs a GP stage, for the error bars.
            needed = generic >= len(self.base.steps)
            chain.try_round([], range(len(self.base.steps) - 1, len(chain.steps)), needed)
            if not trials.noise_share:
                self._add_snis(chain, pieces, related.certain)
            model, gain = self.base, 0.0
            if chain.best != generic:
                seen = sum(trial.truth.size for trial in training)
                foreign = trials.foreign(fitted, max(seen / 4, _LEAST_FOREIGN), rng)
                guarded = chain.finish(generic, foreign, self.base)
                if (found := chain.gain(len(self.base.steps) - 1, -1)) > _WORTH_KEEPING:
                    model, gain = guarded, found
        examples = [{pieces[index].example for index in side} for side in (fitted, held)]
        independent = not examples[0] & examples[1]
        return Outcome(model, gain, [pieces[index] for index in held], source, independent)

    def _start(self, chain: "_Chain") -> int:
        """Run the base and each estimator, and find the best of them."""
        chain.extend(self.base.steps)
        generic = [len(chain.steps) - 1]
        for estimator in self.estimators:
            generic.append(len(chain.steps))
            chain.extend([estimator, _REPEATS])
        chain.best = max(generic, key=lambda step: chain.gain(generic[0], step))
        return chain.best

    def _add_snis(self, chain: "_Chain", pieces: Sequence[Piece], certainly_related: Array) -> None:
        """Each round's better guide gives the next one better candidates."""
        chain.bank = self.bank.fit(pieces, chain.rng)
        # If strangers' patches alone beat the base, the class is made of recurring shapes, as print
        # is. Looking alike then means sharing a font, which new images will too.
        if chain.gain_of(GuidedSnis(chain.bank.bank, guide=chain.best)) > _RECURRING:
            chain.related = certainly_related
        for _ in range(_SNIS_ROUNDS):
            snis = GuidedSnis(chain.bank.bank, guide=chain.best)
            if chain.try_round([snis], others=[]) < _WORTH_REPEATING:
                break


@dataclass
class _Chain:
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

    def gain_of(self, step: Step) -> float:
        """What one more step would gain, on its own."""
        self.steps.append(step)
        self._catch_up(self.judges)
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
        if needed or gain > _WORTH_KEEPING:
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
