"""A 3×3 convolution and its slopes, for training on a CPU."""

from collections.abc import Callable, Sequence

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.networks import winograd
from gpdenoise.networks.layers import Convolution, widened
from gpdenoise.networks.winograd import gather, input_spectrum
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, load, store

_SQUARES = 129  # at a time: odd, so that the frequencies do not lie a power of two apart


def convolve(
    x: Floats, weight: Floats, bias: Floats
) -> tuple[Floats, Callable[[Floats], Sequence[Floats]]]:
    """The result, with zeros beyond the edges, and a function from its slope to the inputs'.

    `x` is (batch, y, x, input), and `weight` is (output, 3, 3, input).
    """
    outputs, _, _, inputs = weight.shape
    source = widened(x)

    def slopes(slope: Floats) -> Sequence[Floats]:
        slope = widened(slope)
        backwards = Convolution(weight[:, ::-1, ::-1].swapaxes(0, 3), np.zeros(inputs, np.float32))
        by_weight = _by_weight(source, slope)[:, :, :outputs, :inputs].transpose(2, 0, 1, 3)
        by_bias = totals(slope.reshape(-1, slope.shape[3]))[:outputs]
        return backwards(slope)[..., :inputs], by_weight, by_bias

    return Convolution(weight, bias)(source)[..., :outputs], slopes


def totals(rows: Floats) -> Floats:
    """The sum of the rows, which BLAS finds sooner than NumPy."""
    return np.ones(len(rows), np.float32) @ rows


def _by_weight(source: Floats, slope: Floats) -> Floats:
    """As (3, 3, output, input)."""
    (count, height, width, inputs), outputs = source.shape, slope.shape[3]
    squares = count * -(-height // 4) * -(-width // 4)
    seen, pulled = (aligned((36, _SQUARES, n), zeroed=False) for n in (inputs, outputs))
    scratch, summed = aligned((2, 36, max(inputs, outputs))), np.zeros((36, outputs, inputs), "f4")
    for start in range(0, squares, _SQUARES):
        run = min(_SQUARES, squares - start)
        _spectra(source, slope, start, run, scratch, seen, pulled)
        summed += pulled[:, :run].mT @ seen[:, :run]
    return (winograd.TAPS_TO_SPECTRUM.T @ summed.reshape(36, -1)).reshape(3, 3, outputs, inputs)


@step
def _spread(source: Floats, i: int, di: int, target: Floats, j: int, dj: int, length: int) -> None:
    """From four runs of values to six runs of frequencies: the adjoint of the synthesis."""
    for _ in range(length // 16):
        a, b = load(source, i, X16), load(source, i + di, X16)
        c, d = load(source, i + 2 * di, X16), load(source, i + 3 * di, X16)
        store(target, j, a)
        store(target, j + dj, a + c + (b + d))
        store(target, j + 2 * dj, a + c - (b + d))
        store(target, j + 3 * dj, a + c * 4 + (b + d * 4) * 2)
        store(target, j + 4 * dj, a + c * 4 - (b + d * 4) * 2)
        store(target, j + 5 * dj, d)
        i, j = i + 16, j + 16


@kernel
def _spectra(
    source: Floats,
    slope: Floats,
    start: int,
    run: int,
    scratch: Floats,
    seen: Floats,
    pulled: Floats,
) -> None:
    outputs = slope.shape[3]
    line, gap = 4 * outputs, pulled.size // 36
    for slot in range(run):
        input_spectrum(source, start + slot, scratch, seen, slot)
        gather(slope, start + slot, 0, scratch, 6 * line)
        _spread(scratch, 6 * line, line, scratch, 0, line, line)
        for y in range(6):
            _spread(scratch, y * line, outputs, pulled, 6 * y * gap + slot * outputs, gap, outputs)
