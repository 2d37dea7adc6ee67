"""3×3 convolutions for training on a CPU, in a quarter of the multiplications.

This is F(4×4, 3×3) of Lavin and Gray, arXiv:1509.09308.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.products import multiply
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, Width, at, lanes, load, splat, store

_RUN = 250_000  # floats
_WHOLE_TILES = (1, 4, 4, 16)
# A tile's spectrum is its polynomial's value at these points, and at infinity.
_POINTS = np.array([0, 1, -1, 2, -0.5])


def _values(terms: int) -> Floats:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_INPUT, _OUTPUT, _FILTER = (
    np.ascontiguousarray(matrix, np.float32)
    for matrix in (np.linalg.inv(_values(6)).T, _values(4), np.kron(_values(3), _values(3)))
)


def convolve(
    x: Floats, weight: Floats, bias: Floats
) -> tuple[Floats, Callable[[Floats], Sequence[Floats]]]:
    """The result, with zeros beyond the edges, and a function from its slope to the inputs'.

    `x` is (batch, y, x, input), and `weight` is (output, 3, 3, input).
    """
    outputs, _, _, inputs = weight.shape
    taps = _whole(weight.reshape(outputs, 9, inputs).transpose(1, 2, 0), (1, 16, 16))
    source = _whole(x, _WHOLE_TILES)
    filters = _filters(taps)
    result, spectra = aligned((*source.shape[:3], taps.shape[2]), zeroed=False), []
    for images, target in _runs(source, result):
        target[:] = _whole(bias, (16,))
        spectra.append(_spectra(images, _INPUT))
        _add_image(_filtered(spectra[-1], filters), _OUTPUT, target)

    def slopes(slope: Floats) -> Sequence[Floats]:
        by_input, by_filter = aligned(source.shape, zeroed=False), []
        transposed = _filters(taps.mT)
        runs = _runs(_whole(slope, _WHOLE_TILES), by_input)
        for (images, target), seen in zip(runs, spectra, strict=True):
            target[:], spectrum = 0, _spectra(images, _OUTPUT)
            by_filter.append(_FILTER.T @ (spectrum.mT @ seen).reshape(36, -1))
            _add_image(_filtered(spectrum, transposed), _INPUT, target)
        by_weight = sum(by_filter[1:], by_filter[0]).reshape(3, 3, -1, taps.shape[1])
        by_weight = by_weight[:, :, :outputs, :inputs].transpose(2, 0, 1, 3)
        return by_input[:, :height, :width, :inputs], by_weight, totals(slope.reshape(-1, outputs))

    _, height, width, _ = x.shape
    return result[:, :height, :width, :outputs], slopes


def totals(rows: Floats) -> Floats:
    """The sum of the rows, which BLAS finds sooner than NumPy."""
    return np.ones(len(rows), np.float32) @ rows


def _whole(x: Floats, multiples: tuple[int, ...]) -> Floats:
    """Contiguous, and padded with zeros."""
    padding = [(0, -side % n) for side, n in zip(x.shape, multiples, strict=True)]
    return np.ascontiguousarray(np.pad(x, padding) if np.any(padding) else x)


def _filters(taps: Floats) -> Floats:
    return (_FILTER @ taps.reshape(9, -1)).reshape(36, 1, *taps.shape[1:])


def _runs(source: Floats, target: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Both batches in runs of images, small enough for their spectra to stay in cache."""
    run = max(1, _RUN // max(source[0].size, target[0].size))
    return ((source[i : i + run], target[i : i + run]) for i in range(0, len(source), run))


def _spectra(images: Floats, basis: Floats) -> Floats:
    """(frequency, tile, channel), for tiles that are as wide as `basis` and 4 apart."""
    # The spare tile keeps the frequencies from lying a power of two apart.
    spectra = aligned((36, images[..., 0].size // 16 + 1, images.shape[3]), zeroed=False)
    spectra[:, -1] = 0
    _analyse(images, basis, lanes(basis.shape[1]), aligned((2, 36, 16)), spectra)
    return spectra


def _filtered(spectra: Floats, filters: Floats) -> Floats:
    frequencies = np.arange(36, dtype=np.int32).repeat(spectra.shape[1])
    rows = spectra.reshape(1, len(frequencies), -1)
    return multiply(rows, filters, frequencies).reshape(*spectra.shape[:2], -1)


def _add_image(spectra: Floats, basis: Floats, images: Floats) -> None:
    """The adjoint of `_spectra`."""
    _synthesise(spectra, basis.T.copy(), lanes(basis.shape[1]), aligned((2, 36, 16)), images)


@step
def _both_sides(matrix: Floats, rows: int, columns: int, scratch: Floats) -> None:
    """M X Mᵀ, in place, where X is the first half of `scratch` and each entry is a vector."""
    for half in range(2):
        for line in range(rows if half else columns):
            for row in range(rows):
                summed = splat(0.0, X16)
                for k in range(columns):
                    entry = load(scratch, (36 * half + 6 * line + k) * 16, X16)
                    summed += entry * at(matrix, row * columns + k)
                store(scratch, (36 - 36 * half + 6 * row + line) * 16, summed)


@step
def _pixel(image: Floats, tile: int, side: int, y: int, x: int) -> int:
    """The flat index of a tile's pixel, or -1 if it is past the edge."""
    _, height, width, channels = image.shape
    row, column = tile // (width // 4), tile % (width // 4)
    dy, x = y - (side - 4) // 2, 4 * column + x - (side - 4) // 2
    inside = 0 <= 4 * row % height + dy < height and 0 <= x < width
    return ((4 * row + dy) * width + x) * channels if inside else -1


@kernel
def _analyse(image: Floats, basis: Floats, side: Width, scratch: Floats, spectra: Floats) -> None:
    _, tiles, channels = spectra.shape
    for tile in range(tiles - 1):
        for first in range(0, channels, 16):
            for y in range(len(side)):
                for x in range(len(side)):
                    index = _pixel(image, tile, len(side), y, x)
                    pixel = load(image, max(index, 0) + first, X16)
                    store(scratch, (6 * y + x) * 16, pixel * (index >= 0))
            _both_sides(basis, 6, len(side), scratch)
            for k in range(36):
                store(spectra, (k * tiles + tile) * channels + first, load(scratch, k * 16, X16))


@kernel
def _synthesise(
    spectra: Floats, basis: Floats, side: Width, scratch: Floats, image: Floats
) -> None:
    _, tiles, channels = spectra.shape
    for tile in range(tiles - 1):
        for first in range(0, channels, 16):
            for k in range(36):
                store(scratch, k * 16, load(spectra, (k * tiles + tile) * channels + first, X16))
            _both_sides(basis, len(side), 6, scratch)
            for y in range(len(side)):
                for x in range(len(side)):
                    index = _pixel(image, tile, len(side), y, x)
                    if index >= 0:
                        pixel = load(scratch, (6 * y + x) * 16, X16)
                        store(image, index + first, load(image, index + first, X16) + pixel)
