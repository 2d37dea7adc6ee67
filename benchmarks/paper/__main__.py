"""Reproduce the GP paper's tables, and write them into docs/paper.md.

Estimates, models and scores are kept under runs/paper, so a stopped run resumes. Delete that
folder after changing an estimate or the recipe.
"""

from pathlib import Path

from gpdenoise.engine.threads import serial_blas
from training.paper import INDUCTIVE

from ..locations import argument_parser
from . import report
from .ablation import SIGMA, Ablation
from .experiments import SET12, TABLES
from .models import methods, steps_for


def run_tables(data: Path, names: list[str], measures: tuple[str, ...]) -> None:
    for table in (TABLES[name] for name in names if name in TABLES):
        for trial, metric, _ in table.columns:
            if metric in measures:
                print(f"{metric} on {trial.dataset} at σ = {trial.sigma}", flush=True)
                known = methods(data, trial.sigma)
                trial.run(data, {name: known[name] for name in table.methods}, metric)


def run_ablation(data: Path) -> None:
    for name, method in Ablation(data).methods().items():
        print(f"ablation: {name}", flush=True)
        SET12.run(data, {name: method}, "psnr")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--report", action="store_true", help="write the page from what is kept")
    parts = [*TABLES, "ablation"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    if not arguments.report:
        with serial_blas():
            run_tables(arguments.data, arguments.only, ("psnr",))
            run_tables(arguments.data, arguments.only, ("ssim", "fsim"))
            if "ablation" in arguments.only:
                run_ablation(arguments.data)
                report.write_kernel_weights(steps_for(arguments.data, SIGMA)[INDUCTIVE])
    report.write_page(arguments.only)


if __name__ == "__main__":
    main()
