"""3×3 convolutions in a quarter of the multiplications.

This is F(4×4, 3×3) of Lavin and Gray, arXiv:1509.09308. A square of 4×4 outputs comes from 6×6
inputs, whose 36 frequencies each need one product by a matrix. Images are (batch, y, x, channel),
with channels in multiples of 16.
"""

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.networks.panels import in_panels, multiply_panels
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, load, splat, store

_SQUARES = 18  # that share each reading of the weights, while their spectra stay in cache
_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
TAPS_TO_SPECTRUM = np.kron(_TAPS, _TAPS).astype(np.float32)


def filters(taps: Floats) -> Floats:
    """The panels of each frequency, from (3, 3, input, output)."""
    spectra = aligned((36, taps[0, 0].size), zeroed=False)
    return np.matmul(TAPS_TO_SPECTRUM, in_panels(taps).reshape(9, -1), out=spectra)


def convolve(source: Floats, weights: Floats, bias: Floats, target: Floats, *, adds: bool) -> None:
    """Write into `target`, or add to it. There are zeros beyond the edges."""
    inputs, outputs = source.shape[3], target.shape[3]
    _convolve(
        source,
        weights,
        bias,
        target,
        adds,
        aligned((2, 36, max(inputs, outputs))),
        aligned((36 * _SQUARES, inputs)),
        aligned((36 * _SQUARES, outputs), zeroed=False),
    )


@step
def corner(image: Floats, square: int) -> tuple[int, int, int]:
    """Its first pixel's flat index, row and column."""
    _, height, width, channels = image.shape
    band, column = divmod(square, (width + 3) // 4)
    number, row = divmod(band, (height + 3) // 4)
    return ((number * height + 4 * row) * width + 4 * column) * channels, 4 * row, 4 * column


@step
def gather(image: Floats, square: int, margin: int, patch: Floats, start: int) -> None:
    """Copy a square with a margin, and zeros for what is past the edges."""
    _, height, width, channels = image.shape
    (first, top, left), side = corner(image, square), 4 + 2 * margin
    for y in range(-margin, 4 + margin):
        for x in range(-margin, 4 + margin):
            inside = 0 <= top + y < height and 0 <= left + x < width
            i = first + (y * width + x) * channels
            j = start + ((y + margin) * side + x + margin) * channels
            for k in range(0, channels, 16):
                store(patch, j + k, load(image, i + k, X16) if inside else splat(0.0, X16))


@step
def _analyse(source: Floats, i: int, di: int, target: Floats, j: int, dj: int, length: int) -> None:
    """From six runs of values, `di` apart, to six runs of frequencies."""
    for _ in range(length // 16):
        b, d = load(source, i + di, X16), load(source, i + 3 * di, X16)
        odd = d - b
        store(target, j + 5 * dj, load(source, i + 5 * di, X16) - d - odd * 4)
        c, e = load(source, i + 2 * di, X16), load(source, i + 4 * di, X16)
        store(target, j, (load(source, i, X16) - c) * 4 + (e - c))
        store(target, j + 3 * dj, e - c + odd * 2)
        store(target, j + 4 * dj, e - c - odd * 2)
        even, odd = e - c * 4, d - b * 4
        store(target, j + dj, even + odd)
        store(target, j + 2 * dj, even - odd)
        i, j = i + 16, j + 16


@step
def _synthesise(
    source: Floats, i: int, di: int, target: Floats, j: int, dj: int, length: int
) -> None:
    """From six runs of frequencies to four runs of values."""
    for _ in range(length // 16):
        b, c = load(source, i + di, X16), load(source, i + 2 * di, X16)
        d, e = load(source, i + 3 * di, X16), load(source, i + 4 * di, X16)
        store(target, j, load(source, i, X16) + (b + c) + (d + e))
        store(target, j + dj, b - c + (d - e) * 2)
        store(target, j + 2 * dj, b + c + (d + e) * 4)
        store(target, j + 3 * dj, load(source, i + 5 * di, X16) + (b - c) + (d - e) * 8)
        i, j = i + 16, j + 16


@step
def input_spectrum(image: Floats, square: int, scratch: Floats, spectra: Floats, slot: int) -> None:
    """Into one slot of `spectra`, which is (frequency, slot, channel) in memory."""
    _, height, width, channels = image.shape
    (first, top, left), line, gap = corner(image, square), 6 * channels, spectra.size // 36
    if 0 < top < height - 4 and 0 < left < width - 4:
        _analyse(image, first - (width + 1) * channels, width * channels, scratch, 0, line, line)
    else:
        gather(image, square, 1, scratch, 6 * line)
        _analyse(scratch, 6 * line, line, scratch, 0, line, line)
    for y in range(6):
        _analyse(scratch, y * line, channels, spectra, 6 * y * gap + slot * channels, gap, channels)


@kernel
def _convolve(
    source: Floats,
    weights: Floats,
    bias: Floats,
    target: Floats,
    adds: bool,
    scratch: Floats,
    spectra: Floats,
    filtered: Floats,
) -> None:
    (_, height, width, outputs), inputs = target.shape, source.shape[3]
    squares = len(source) * ((height + 3) // 4) * ((width + 3) // 4)
    gap, line = filtered.size // 36, 4 * outputs
    for start in range(0, squares, _SQUARES):
        count = min(_SQUARES, squares - start)
        for slot in range(count):
            input_spectrum(source, start + slot, scratch, spectra, slot)
        for frequency in range(36):
            rows, matrix = frequency * _SQUARES, frequency * inputs * outputs
            multiply_panels(
                spectra, rows * inputs, count, weights, matrix, filtered, rows * outputs
            )
        for slot in range(count):
            for y in range(6):
                i = 6 * y * gap + slot * outputs
                _synthesise(filtered, i, gap, scratch, y * line, outputs, outputs)
            _synthesise(scratch, 0, line, scratch, 6 * line, line, line)
            first, top, left = corner(target, start + slot)
            for y in range(min(4, height - top)):
                for x in range(min(4, width - left)):
                    i, j = (6 + y) * line + x * outputs, first + (y * width + x) * outputs
                    for k in range(0, outputs, 16):
                        value = load(scratch, i + k, X16) + load(bias, k, X16)
                        store(target, j + k, value + load(target, j + k, X16) if adds else value)
