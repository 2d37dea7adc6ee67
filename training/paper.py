"""The recipe of the GP paper: Wang, Zhang and Urtasun, ICCP 2014."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpdenoise.engine.threads import serial_blas
from gpdenoise.engine.tiling import Tiling
from gpdenoise.fitting.chain import Chain
from gpdenoise.fitting.inductive import InductivePlan
from gpdenoise.fitting.samples import Sample
from gpdenoise.models.model import Model, built_in
from gpdenoise.patches.matching import Search
from gpdenoise.steps import Average, Observed, Step
from gpdenoise.steps.bm3d import FULL
from gpdenoise.steps.gp.inductive import View
from gpdenoise.steps.gp.multikernel import KernelInductive, KernelTransductive
from training import presets
from training.diet import Diet
from training.kernels.plan import KernelPlan, orientations

BM3D, EPLL, LSSC, MEAN, INDUCTIVE, TRANSDUCTIVE = range(6)  # the steps' places in the recipe

# The anchor is the mean of the three estimates, so two of them tell the third.
KERNEL_PLAN = KernelPlan(View((MEAN, BM3D, LSSC), size=9))
NEIGHBOURS = Search(count=25, window=32, stride=9, size=9)
# Learns how far to trust transduction. Of the three estimates, only BM3D knows correlated noise.
LAST_PLAN = InductivePlan(View((INDUCTIVE, TRANSDUCTIVE, BM3D)), layout=(4, 2, 2))
TILING = Tiling(halo=24, multiple=24)
CROP = 144


def paper_model(data: Path, seed: int = 0) -> Model:
    """Fit on `data`/kodak at all levels of noise. The error bars are fitted on other crops."""
    with serial_blas():
        samples = presets.samples(kodak(data), 100, seed, CROP)
        chain = Chain(()).extend(fitted_steps(samples, seed))
        return chain.model(TILING, held_back=_held_back(data, seed + 1))


def kodak(data: Path) -> Diet:
    return Diet(data / "kodak", drawn_share=0)


def initial_estimates() -> dict[str, Step]:
    fitted = {name: built_in(f"priors/{name}").steps[0] for name in ("epll", "lssc")}
    return {"bm3d": FULL, **fitted}


def first_steps() -> tuple[Step, ...]:
    return (*initial_estimates().values(), Average(3))


def transduction(inductive: KernelInductive) -> KernelTransductive:
    return KernelTransductive(NEIGHBOURS, gain=2.0, inductive=inductive)


def fitted_steps(
    samples: Sequence[Sample], seed: int, plan: KernelPlan = KERNEL_PLAN
) -> tuple[Step, ...]:
    """The whole recipe. Estimates that the samples hold are taken to be the first steps'."""
    samples = advanced(samples, first_steps())
    # The kernels' clusters serve every plane, but learn from the kind that the paper denoises.
    inductive = plan.fit([_luma(s) for s in samples if not s.noisy.grain.any()], seed)
    return finished((*first_steps(), inductive, transduction(inductive)), samples, seed)


def finished(
    steps: tuple[Step, ...], samples: Sequence[Sample], seed: int, plan: InductivePlan = LAST_PLAN
) -> tuple[Step, ...]:
    """The steps, and a linear stage fitted after them."""
    return (*steps, plan.fit(orientations(advanced(samples, steps)), seed))


def advanced(samples: Sequence[Sample], steps: Sequence[Step]) -> list[Sample]:
    """Copies that hold an estimate for each step."""
    copies = [replace(sample, estimates=list(sample.estimates)) for sample in samples]
    return list(Chain(()).extend(steps).caught_up(copies))


def _held_back(data: Path, seed: int) -> list[Sample]:
    """Kodak's film grain, which no estimate recovers, makes larger errors than digital photos."""
    return [
        *presets.samples(kodak(data), 80, seed, side=120),
        *presets.samples(Diet(data / "clic"), 24, seed, side=120),
    ]


def _luma(sample: Sample) -> Sample:
    estimates = [estimate[:1] for estimate in sample.estimates]
    return Sample(Observed.white(sample.noisy.planes[:1]), sample.truth[:1], estimates)
