"""A network's layers. Images are (batch, y, x, channel), with channels in multiples of 16.

A layer that is given `onto` adds its result to that, in place.
"""

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.networks import winograd
from gpdenoise.networks.panels import in_panels, multiply_panels
from gpdenoise.patches.jit import kernel
from gpdenoise.patches.rows import aligned
from gpdenoise.patches.simd import X16, load, maximum, minimum, store

_RUN = 24  # pixels
_WRITES, _ADDS, _GATES = range(3)


def widened(x: Floats, axes: int = 1) -> Floats:
    """Contiguous, with zeros up to a multiple of 16 along each of its last axes."""
    shape = (*x.shape[:-axes], *(length + -length % 16 for length in x.shape[-axes:]))
    if shape == x.shape and x.flags.c_contiguous:
        return x
    wide = aligned(shape, zeroed=shape != x.shape)
    wide[tuple(map(slice, x.shape))] = x
    return wide


class Convolution:
    """A 3×3 kernel slides over the image, and any other tiles it."""

    def __init__(self, weight: Floats, bias: Floats) -> None:
        """`weight` is (output, y, x, input)."""
        taps, self._bias = widened(np.moveaxis(weight, 0, -1), 2), widened(bias)
        self._side, _, self._inputs, outputs = taps.shape
        if taps.shape[1] != self._side or self._bias.shape != (outputs,):
            raise ValueError(f"a layer has weights of shapes {weight.shape} and {bias.shape}")
        self._stride = 1 if self._side == 3 else self._side
        self._weights = (
            winograd.filters(taps) if self._side == 3 else in_panels(taps.reshape(-1, outputs))
        )

    def __call__(self, x: Floats, onto: Floats | None = None) -> Floats:
        shape = self._result_shape(x)
        target = aligned(shape, zeroed=False) if onto is None else _checked(onto, shape)
        if self._side == 3:
            winograd.convolve(x, self._weights, self._bias, target, adds=onto is not None)
        else:
            self._tile(x, target, _WRITES if onto is None else _ADDS)
        return target

    def gate(self, x: Floats) -> Floats:
        """Multiply `x`, in place, by this layer's result clipped from 0 to 1."""
        if self._side != 1:
            raise ValueError("a gate sees more than one pixel")
        self._tile(x, _checked(x, self._result_shape(x)), _GATES)
        return x

    def _result_shape(self, x: Floats) -> tuple[int, ...]:
        count, height, width, _ = _checked(x, (*x.shape[:3], self._inputs)).shape
        return count, height // self._stride, width // self._stride, len(self._bias)

    def _tile(self, x: Floats, target: Floats, mode: int) -> None:
        rows, products = (
            aligned((_RUN, n)) for n in (self._side**2 * self._inputs, len(self._bias))
        )
        _tile(x, self._side, self._weights, self._bias, target, mode, rows, products)


def add_enlarged(x: Floats, onto: Floats) -> Floats:
    """To twice the size, by the nearest pixel."""
    count, height, width, channels = x.shape
    _checked(onto, (count, 2 * height, 2 * width, channels))
    _add_enlarged(x, onto)
    return onto


def rectified(x: Floats) -> Floats:
    return np.maximum(x, 0)


def _checked(x: Floats, shape: tuple[int, ...]) -> Floats:
    """The kernels check no bounds, and a network may come from anyone's file."""
    if x.shape != shape:
        raise ValueError(f"a layer needs an input of shape {shape}, not {x.shape}")
    return x


@kernel
def _tile(
    source: Floats,
    side: int,
    weights: Floats,
    bias: Floats,
    target: Floats,
    mode: int,
    rows: Floats,
    products: Floats,
) -> None:
    count, height, width, outputs = target.shape
    _, source_height, source_width, inputs = source.shape
    line = side * inputs
    for row in range(count * height):
        top = row // height * source_height + row % height * side
        for left in range(0, width, _RUN):
            run = min(_RUN, width - left)
            for y in range(side):
                for x in range(run):
                    i = (top + y) * source_width * inputs + (left + x) * line
                    for k in range(0, line, 16):
                        store(rows, (x * side + y) * line + k, load(source, i + k, X16))
            multiply_panels(rows, 0, run, weights, 0, products, 0)
            for x in range(run):
                j = (row * width + left + x) * outputs
                for k in range(0, outputs, 16):
                    value = load(products, x * outputs + k, X16) + load(bias, k, X16)
                    if mode == _ADDS:
                        value += load(target, j + k, X16)
                    elif mode == _GATES:
                        value = minimum(maximum(value, 0.0), 1.0) * load(target, j + k, X16)
                    store(target, j + k, value)


@kernel
def _add_enlarged(source: Floats, target: Floats) -> None:
    count, height, width, channels = target.shape
    for row in range(count * height):
        for x in range(width):
            i, j = (row // 2 * (width // 2) + x // 2) * channels, (row * width + x) * channels
            for k in range(0, channels, 16):
                store(target, j + k, load(target, j + k, X16) + load(source, i + k, X16))
