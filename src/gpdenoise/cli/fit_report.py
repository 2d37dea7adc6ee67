"""`gpdenoise fit --report`: the new model and its base, on examples that the fit held back."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from gpdenoise.api.denoising import denoise
from gpdenoise.cli import console
from gpdenoise.cli.fit import FitJob
from gpdenoise.cli.fit_summary import summary
from gpdenoise.cli.report import argument, command
from gpdenoise.cli.settings import as_arguments
from gpdenoise.fitting.classes import Outcome
from gpdenoise.fitting.pieces import value_range
from gpdenoise.fitting.trials import with_noise
from gpdenoise.report.fit_page import Example, write_fit_page

_SHOWN = 6


def write_report(path: Path, outcome: Outcome, names: Sequence[Path], job: FitJob) -> None:
    """`names` are the examples'."""
    pieces = outcome.held_back
    rng, counts = np.random.default_rng(0), Counter[str]()
    # One piece of each example comes before a second of any.
    ranks = [sum(p.example == piece.example for p in pieces[:i]) for i, piece in enumerate(pieces)]
    examples = []
    for index in np.argsort(ranks, kind="stable")[:_SHOWN]:
        piece = pieces[index]
        if outcome.from_noisy:
            piece = piece._replace(twin=piece.pixels)
        noisy, noise = with_noise(piece, outcome.source, rng)
        results = (
            denoise(noisy, noise=noise, model=model, axes="SYX", workers=job.workers)
            for model in (job.base, outcome.model)
        )
        clean, *arrays = (np.moveaxis(array, 0, -1) for array in (piece.pixels, noisy, *results))
        counts[name := console.printable(names[piece.example].name)] += 1
        label = f"{name} ({counts[name]})" if counts[name] > 1 else name
        examples.append(
            Example(label, noise.describe(), None if outcome.from_noisy else clean, *arrays)
        )
    facts = {
        "name": console.printable(job.output.name),
        "gain": outcome.model.gain,
        "lines": summary(outcome),
        "command": _command(job),
        "version": version("gpdenoise"),
    }
    write_fit_page(path, examples, value_range(pieces), facts, overwrite=job.overwrite)


def _command(job: FitJob) -> str:
    options = {"sigma": job.sigma, "noise": job.noise, "seed": job.seed}
    options |= {"noisy": job.noisy and argument(job.noisy), "base": argument(Path(job.base))}
    plugins = (word for name in job.estimators for word in ("--estimator", name))
    files = argument(job.examples), "-o", argument(job.output)
    return command("fit", *files, *as_arguments(options), *plugins, "--report")
