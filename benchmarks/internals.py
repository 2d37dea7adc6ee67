"""What each stage of `balanced` adds, and how near the kernels come to the processor's peak."""

import timeit
from functools import partial
from pathlib import Path

import numpy as np

import gpdenoise
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.matching import Search, match
from gpdenoise.patches.products import multiply
from gpdenoise.patches.simd import X32, load, total
from gpdenoise.steps import Observed
from gpdenoise.steps.gp.transductive import centred_gram, condition

from .locations import DOCS, argument_parser
from .scoring import read_set, score
from .tables import replace_table

PAGE = DOCS / "benchmarks.md"
SIDE = 384
CHAINS = 3 * len(X32)  # twelve AVX2 registers


def write_stages(data: Path) -> None:
    whole = gpdenoise.load_model("balanced")
    sets = {name: read_set(data / "test" / name) for name in ("set12", "urban13")}
    rows = []
    for label, count in {"pilot": 1, "+ network": 2, "+ both GP stages": len(whole.steps)}.items():
        denoise = partial(
            gpdenoise.denoise, model=gpdenoise.Model(whole.steps[:count], whole.tiling)
        )
        rows.append([label, *(f"{score(denoise, images, 25):.2f}" for images in sets.values())])
    replace_table(PAGE, "stages", ["steps of `balanced`", *sets], rows, "PSNR in dB at σ = 25.")


@kernel
def _multiply_adds(starts, factor, repeats):
    """Independent chains that never leave the registers."""
    a, b, c = load(starts, 0, X32), load(starts, 32, X32), load(starts, 64, X32)
    for _ in range(repeats):
        a, b, c = a * factor + factor, b * factor + factor, c * factor + factor
    return total(a + b + c)


def seconds(function) -> float:
    function()
    return min(timeit.repeat(function, number=1, repeat=7))


def network_multiply_adds() -> float:
    """For each grey pixel: the 3×3, 1×1 and 2×2 convolutions of `training/unet.py`."""
    block, (a, b, c) = 19, (48, 80, 112)
    half = 9 * 14 * a + 2 * block * a * a + 9 * a * 4
    quarter = 4 * a * b + 4 * block * b * b + a * b
    eighth = 4 * b * c + 3 * block * c * c + b * c
    return half / 4 + quarter / 16 + eighth / 64


def write_kernels() -> None:
    random = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    plane, rows, weights = random((SIDE, SIDE)), random((4, 8192, 64)), random((18, 4, 64, 64))
    labels, groups = np.arange(8192, dtype=np.int32) % 18, random((100, 32, 64))
    network = gpdenoise.load_model("balanced").steps[1]
    peak = CHAINS * 1e6 / seconds(lambda: _multiply_adds(plane, np.float32(0.5), 1_000_000))
    work = {
        "network, counted as plain convolutions": (
            lambda: network(Observed.white(plane[None]), [plane[None]]),
            network_multiply_adds() * plane.size,
        ),
        "inductive GP's product": (lambda: multiply(rows, weights, labels), rows.size * 64),
        "block matching, with the choice of the best 8": (
            lambda: match(plane, Search(8, 32, 4)),
            plane.size * 32**2,
        ),
        "transductive GP's kernel matrix and solve": (
            lambda: condition(centred_gram(groups.copy(), 1 / 64), groups.copy()),
            100 * (1.5 * 32**2 * 64 + 32**3 / 6),
        ),
    }
    rates = {name: count / seconds(function) for name, (function, count) in work.items()}
    table = [[name, f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"] for name, rate in rates.items()]
    note = (
        f"One thread. The peak, {peak / 1e9:.0f} G multiply-adds a second, is that of a float32 "
        "loop that never leaves the registers. Winograd's method can pass it."
    )
    replace_table(PAGE, "kernels", ["kernel", "G multiply-adds a second", "of peak"], table, note)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["stages", "kernels"], help="default: both")
    args = parser.parse_args()
    if args.part != "kernels":
        write_stages(args.data)
    if args.part != "stages":
        write_kernels()


if __name__ == "__main__":
    main()
