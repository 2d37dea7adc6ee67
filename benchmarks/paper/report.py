"""Write the scores that are kept into docs/paper.md."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from gpdenoise.steps.gp.kernels import KERNELS
from gpdenoise.steps.gp.multikernel import KernelInductive

from ..locations import DOCS
from ..tables import replace_table
from .experiments import BSDS500, SET12, TABLES, Column, Table

PAGE, PLOT = DOCS / "paper.md", DOCS / "paper-gains.png"
_BARBARA = 8  # of Set12
_LABELS = {
    "bm3d": "BM3D",
    "epll": "EPLL",
    "lssc": "LSSC",
    "mean": "plain mean",
    "uniform": "UniAverage",
    "gp": "GP",
    "gp25": "GP fitted at σ = 25",
    "built-in": "the built-in `paper`",
}
_ABLATIONS = {
    "kernels": {
        "mean": "none: the plain mean",
        "kernel-rbf": "RBF",
        "kernel-ssim": "SSIM",
        "kernel-gms": "GMS",
        "kernel-linear": "linear",
        "inductive-uniform": "RBF, SSIM and GMS, 1/3 each",
        "inductive": "RBF, SSIM and GMS, learned",
        "kernel-all": "all four, learned",
    },
    "estimates": {
        "over-bm3d": "BM3D",
        "over-epll": "EPLL",
        "over-lssc": "LSSC",
    },
    "transduction": {
        "printed": "printed form",
        "corrected": "corrected form",
        "no-transduction": "linear stage",
        "gp": "corrected form, then linear stage: the recipe",
        "linear-transduction": "corrected form with the linear kernel on 8×8, then linear stage",
        "linear-only": "linear stage in place of the kernel GP",
    },
    "inducing": {
        "few-exact": "exact GP",
        "few-induced": "160 inducing points",
    },
}


def write_page(parts: list[str]) -> None:
    for name, table in TABLES.items():
        if name in parts:
            replace_table(PAGE, name, ["method", *_headings(table)], _rows(table))
    if "ablation" in parts:
        for name, labels in _ABLATIONS.items():
            rows = (_ablation_row(method, label) for method, label in labels.items())
            replace_table(PAGE, name, ["variant", "Set12", "Barbara"], rows)
    if "table-2-sigma-25" in parts:
        _write_gains()


def write_kernel_weights(stage: KernelInductive) -> None:
    """Averaged over the clusters of each band of contrast."""
    bands = stage.kernel_weights.reshape(len(KERNELS), stage.clusters.layout[0], -1).mean(axis=2)
    rows = (
        [name.upper(), *(f"{w:.2f}" for w in row)]
        for name, row in zip(KERNELS[:3], bands, strict=False)
    )
    header = ["kernel", "flattest", *map(str, range(2, bands.shape[1])), "busiest"]
    replace_table(PAGE, "weights", header, rows)


def _headings(table: Table) -> Iterator[str]:
    one_metric = len({column.metric for column in table.columns}) == 1
    for trial, metric, _ in table.columns:
        yield f"σ = {trial.sigma}" if one_metric else f"{metric.upper()}, σ = {trial.sigma}"


def _rows(table: Table) -> Iterator[list[str]]:
    for method in table.methods:
        yield [_LABELS[method], *(_cell(column, method) for column in table.columns)]


def _cell(column: Column, method: str) -> str:
    digits = 2 if column.metric == "psnr" else 4
    ours = _number(column.trial.scores(method, column.metric).mean(), digits)
    return f"{ours} ({column.published[method]:.{digits}f})" if method in column.published else ours


def _ablation_row(method: str, label: str) -> list[str]:
    scores = SET12.scores(method)
    return [label, _number(scores.mean(), 3), _number(scores[_BARBARA], 3)]


def _number(value: float, digits: int) -> str:
    return "–" if np.isnan(value) else f"{value:.{digits}f}"


def _write_gains() -> None:
    """The paper's Figure 3."""
    figure = Figure(figsize=(7, 4), dpi=110, layout="constrained")
    axes, rows = figure.subplots(), []
    for method in ("gp", "mean", "lssc", "epll"):
        gains = BSDS500.scores(method) - BSDS500.scores("bm3d")
        gains = np.sort(gains[~np.isnan(gains)])
        if len(gains):
            axes.plot(np.arange(1, len(gains) + 1), gains, label=_LABELS[method])
            worse = f"{np.sum(gains < 0)} of {len(gains)}"
            rows.append([_LABELS[method], f"{gains[0]:+.2f}", f"{np.median(gains):+.2f}", worse])
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="images of bsds500 at σ = 25, sorted", ylabel="PSNR gain over BM3D (dB)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if rows:
        axes.legend(frameon=False)
    figure.savefig(PLOT)
    header = ["method", "least gain", "median gain", "images worse than BM3D"]
    replace_table(PAGE, "gains", header, rows)
