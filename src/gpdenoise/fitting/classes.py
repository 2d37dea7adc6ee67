"""Fit a model to one class of image: add rounds to a base model for as long as they help."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array
from gpdenoise.engine.progress import Progress, unreported
from gpdenoise.engine.threads import serial_blas
from gpdenoise.fitting.bank import BankPlan
from gpdenoise.fitting.network import Tuning
from gpdenoise.fitting.pieces import Piece
from gpdenoise.fitting.relatives import hold_back, relatives
from gpdenoise.fitting.rounds import WORTH_KEEPING, Rounds
from gpdenoise.fitting.trials import NoiseSource, Trials
from gpdenoise.models.model import Model
from gpdenoise.patches.matching import Search
from gpdenoise.steps import Step
from gpdenoise.steps.gp.transductive import Transductive
from gpdenoise.steps.snis.sampling import GuidedSnis, Snis

_REPEATS = Transductive(Search(count=25, window=32, stride=4))
_LEAST_FOREIGN = 300_000  # pixels
# Decibels on the held-back examples.
_WORTH_HOLDING = 0.3  # parts of the examples, which may be private
_WORTH_REPEATING = 0.8
_RECURRING = 0.5


class Outcome(NamedTuple):
    model: Model
    held_back: list[Piece]
    source: NoiseSource | None  # of the noise that was put on them, unless they have twins
    independent: bool  # whether they come from other examples than those that were fitted
    parts: dict[str, float]  # the gain of each round that was tried, in dB
    from_noisy: bool = False  # whether the examples were noisy, with no twins

    @property
    def holds_examples(self) -> bool:
        return any(isinstance(step, Snis) for step in self.model.steps)


@dataclass(frozen=True)
class ClassPlan:
    base: Model
    estimators: Sequence[Step] = ()
    pixels: float = 2e6  # of noisy tiles to fit on
    tuning_pixels: float = 14e6  # for the network to learn from
    bank: BankPlan = field(default_factory=BankPlan)

    @property
    def unchanged(self) -> Model:
        """The base, without any gain that an earlier fit gave it."""
        return self.base if self.base.gain is None else replace(self.base, gain=None)

    def fit(
        self,
        pieces: Sequence[Piece],
        groups: Array | None,
        source: NoiseSource | None,
        rng: Generator,
        workers: int | None = None,
        progress: Progress = unreported,
    ) -> Outcome:
        with serial_blas():
            related = relatives(pieces, groups)
            fitted, held = hold_back(related.possible, rng)
            trials = Trials(pieces, source, self.base.tiling)
            training = trials.drawn(fitted, self.pixels, rng)
            judges = trials.drawn(held, self.pixels / 7, rng)
            chain = Rounds(
                training, judges, related.possible, rng, workers=workers, progress=progress
            )
            generic = self._start(chain)
            # An estimator that beats the base still needs a GP stage, for the error bars.
            least = -math.inf if generic >= len(self.base.steps) else WORTH_KEEPING
            # A network gains little from a mere likeness, so it may learn from those pieces too.
            lessons = np.union1d(fitted, np.flatnonzero(~related.certain[held].any(axis=0)))
            tuning = Tuning(trials, workers, progress)
            network = tuning.tuned(self.base.steps, lessons, self.tuning_pixels, rng)
            others = range(len(self.base.steps) - 1, len(chain.steps))
            chain.try_round("network", [network, _REPEATS] if network else [], others, least)
            if not trials.noise_share:
                self._add_snis(chain, pieces, related.certain)
            model = self.unchanged
            if chain.best != generic:
                seen = sum(trial.truth.size for trial in training)
                foreign = trials.foreign(fitted, max(seen / 4, _LEAST_FOREIGN), rng)
                guarded = chain.finish(generic, foreign, self.base)
                before = chain.error(len(self.base.steps) - 1, self.base.weighing)
                if (found := before - chain.error(-1, guarded.weighing)) > WORTH_KEEPING:
                    model = replace(guarded, gain=found)
        examples = [{pieces[index].example for index in side} for side in (fitted, held)]
        independent = not examples[0] & examples[1]
        return Outcome(model, [pieces[index] for index in held], source, independent, chain.parts)

    def _start(self, chain: Rounds) -> int:
        """Run the base and each estimator, and find the best of them."""
        chain.extend(self.base.steps)
        generic = [len(chain.steps) - 1]
        for estimator in self.estimators:
            generic.append(len(chain.steps))
            chain.extend([estimator, _REPEATS])
        chain.best = max(generic, key=lambda step: chain.gain(generic[0], step))
        return chain.best

    def _add_snis(self, chain: Rounds, pieces: Sequence[Piece], certainly_related: Array) -> None:
        """Each round's better guide gives the next one better candidates."""
        chain.bank = self.bank.fit(pieces, chain.rng)
        bank = chain.bank.bank
        # If strangers' patches alone beat the base, the class is made of recurring shapes, as print
        # is. Looking alike then means sharing a font, which new images will too.
        alone = chain.gain_of(GuidedSnis(bank, guide=chain.best))
        if alone + chain.gain(len(self.base.steps) - 1, chain.best) > _RECURRING:
            chain.related = certainly_related
        first = GuidedSnis(bank, guide=chain.best)
        if chain.try_round("SNIS", [first], least=_WORTH_HOLDING) > _WORTH_REPEATING:
            chain.try_round("SNIS again", [GuidedSnis(bank, guide=chain.best)])
