"""The ONNX operators that follow a network's first weights, each with its derivative.

Images are (batch, y, x, channel). Each gives its result, and a function from the loss's slope by
that result to its slopes by the inputs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.fitting.tuning import convolution

Traced = tuple[Floats, Callable[[Floats], Sequence[Floats]]]


def _conv(x: Floats, weight: Floats, bias: Floats, **_: Any) -> Traced:
    """Weights are (output, y, x, input). A 3×3 kernel slides; any other tiles the image."""
    side = weight.shape[1]
    if side == 3:
        return convolution.convolve(x, weight, bias)
    blocks, matrix = _blocks(x, side), weight.reshape(len(weight), -1)
    rows = blocks.reshape(-1, matrix.shape[1])

    def slopes(slope: Floats) -> Sequence[Floats]:
        slope = slope.reshape(len(rows), -1)
        by_input = _image((slope @ matrix).reshape(blocks.shape))
        return by_input, (slope.T @ rows).reshape(weight.shape), convolution.totals(slope)

    result = rows @ matrix.T
    result += bias
    return result.reshape(*blocks.shape[:3], -1), slopes


def _hard_sigmoid(x: Floats, alpha: float, beta: float = 0.5) -> Traced:
    result = x * np.float32(alpha)
    result += np.float32(beta)
    result.clip(0, 1, out=result)
    return result, lambda slope: [slope * np.float32(alpha) * ((result > 0) & (result < 1))]


def _resize(x: Floats, *_: Any, **__: Any) -> Traced:
    """To twice the size, by the nearest pixel."""
    return x.repeat(2, 2).repeat(2, 1), lambda slope: [_blocks(slope, 2).sum((3, 4))]


def _depth_to_space(x: Floats, blocksize: int, **_: Any) -> Traced:
    """In PyTorch's order: a channel's pixels lie together."""
    blocks = np.moveaxis(x.reshape(*x.shape[:3], -1, blocksize, blocksize), 3, -1)
    return _image(blocks), lambda s: [np.moveaxis(_blocks(s, blocksize), -1, 3).reshape(x.shape)]


def _concat(*parts: Floats, **_: Any) -> Traced:
    ends = np.cumsum([part.shape[3] for part in parts[:-1]], dtype=int)
    return np.concatenate(parts, 3), lambda slope: np.split(slope, ends, 3)


def _blocks(x: Floats, side: int) -> Floats:
    """(batch, row, column, y, x, channel)."""
    batch, height, width, _ = x.shape
    return x.reshape(batch, height // side, side, width // side, side, -1).swapaxes(2, 3)


def _image(blocks: Floats) -> Floats:
    batch, rows, columns, side = blocks.shape[:4]
    return blocks.swapaxes(2, 3).reshape(batch, rows * side, columns * side, -1)


def _identity(x: Floats, **_: Any) -> Traced:
    return x, lambda slope: [slope]


OPERATORS: dict[str, Callable[..., Traced]] = {
    "Add": lambda a, b: (a + b, lambda slope: (slope, slope)),
    "Cast": _identity,
    "Concat": _concat,
    "Conv": _conv,
    "DepthToSpace": _depth_to_space,
    "HardSigmoid": _hard_sigmoid,
    "Identity": _identity,
    "Mul": lambda a, b: (a * b, lambda slope: (slope * b, slope * a)),
    "Resize": _resize,
}
