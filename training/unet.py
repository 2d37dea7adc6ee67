"""The network: a residual U-Net that corrects a pilot estimate. Grey and colour share its trunk."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gpdenoise.fitting.tuning import convolution
from gpdenoise.grain import OCTAVES

# For each level, from half the resolution: its channels, and its blocks on the way down and up.
Shape = tuple[tuple[int, int, int], ...]
SHAPE: Shape = ((48, 1, 1), (80, 2, 2), (112, 3, 0))
_CORRECTION_SCALE = 0.1  # about the size of what is wanted; it steadies the last layer's training


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        result, context.slopes = convolution.convolve(*(x.detach().numpy() for x in inputs))
        return torch.from_numpy(result)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(torch.from_numpy, context.slopes(slope.numpy())))


class Conv(nn.Module):
    """A convolution whose weights are a matrix, as the Muon optimiser needs."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1):
        super().__init__()
        self.size, self.stride = size, stride
        fan_in = inputs * size**2
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, scale: float = 1) -> Tensor:
        weight = self.weight.view(len(self.bias), self.size, self.size, -1) * scale
        if self._suits_winograd(x):
            return _Winograd.apply(x.movedim(1, 3), weight, self.bias * scale).movedim(3, 1)
        if self.size == 1 and self.training:  # a plain product is quicker
            return F.linear(x.movedim(1, 3), weight.flatten(1), self.bias * scale).movedim(3, 1)
        padding = (self.size - 1) // 2
        return F.conv2d(x, weight.permute(0, 3, 1, 2), self.bias * scale, self.stride, padding)

    def _suits_winograd(self, x: Tensor) -> bool:
        """A GPU, or a processor with bfloat16, is faster with PyTorch's own convolution."""
        plain = self.training and x.is_cpu and not torch.is_autocast_enabled("cpu")
        return plain and self.size == 3


class Block(nn.Module):
    """A residual block whose nonlinearity is a gate: shrinking noise is a multiplication."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width, 3), Conv(width, width, 3, gain=0.1)
        self.gate = Conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.first(x)
        return x + self.second(hidden * F.hardsigmoid(self.gate(hidden, scale=4)), scale=0.6)


class Level(nn.Module):
    """One resolution, with the coarser ones inside it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        (width, before, after), *coarser = shape
        self.before = nn.Sequential(*(Block(width) for _ in range(before)))
        self.coarsest = not coarser
        if coarser:
            self.down = Conv(width, coarser[0][0], 2, stride=2)
            self.inner = Level(shape[1:])
            self.up = Conv(coarser[0][0], width, 1, gain=0.5)
            self.after = nn.Sequential(*(Block(width) for _ in range(after)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        if self.coarsest:
            return x
        coarse = self.up(self.inner(self.down(x)))
        with torch.autocast(x.device.type, enabled=False):  # which would enlarge in float32
            x = x + F.interpolate(coarse, scale_factor=2.0)
        return self.after(x)


def _local_mean(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def _bounded(detail: Tensor, energy: Tensor) -> Tensor:
    """Detail over its local contrast, so that no image takes the network outside its training."""
    return detail * (1.5 / (0.5 + energy).sqrt())


def features(noisy: Tensor, pilot: Tensor, grain: Tensor) -> Tensor:
    """One plane's input, at half resolution. It holds only differences, so no offset matters."""
    half = F.avg_pool2d(pilot, 2)
    near = _local_mean(half)
    far = F.interpolate(_local_mean(F.avg_pool2d(half, 4)), scale_factor=4.0, mode="bilinear")
    detail, relief = F.pixel_unshuffle(pilot, 2) - near, near - far
    energy = _local_mean((detail * detail).mean(1, keepdim=True))
    inputs = [
        F.pixel_unshuffle(noisy - pilot, 2),
        _bounded(detail, energy),
        _bounded(relief, _local_mean(relief * relief)),
        energy / (energy + 16),
        grain[:, 0, :, None, None] / 2 + torch.zeros_like(half),
    ]
    return torch.cat(inputs, 1)


class UNet(nn.Module):
    def __init__(self, shape: Shape = SHAPE) -> None:
        super().__init__()
        inputs, width = 10 + len(OCTAVES), shape[0][0]
        self.luma_in = Conv(inputs, width, 3)
        self.chroma_in = Conv(2 * inputs, width, 3, gain=0.3)
        self.trunk = Level(shape)
        self.luma_out = Conv(width, 4, 3, gain=0)
        self.chroma_out = Conv(width, 8, 3, gain=0)

    def forward(self, noisy: Tensor, pilot: Tensor, grain: Tensor) -> Tensor:
        """The estimate, from (batch, channel, y, x) with sides that are multiples of 8."""
        return self.corrected(pilot, self.trunk(self.embedded(noisy, pilot, grain)))

    def embedded(self, noisy: Tensor, pilot: Tensor, grain: Tensor) -> Tensor:
        luma, *chroma = (
            features(*(x[:, channel : channel + 1] for x in (noisy, pilot, grain)))
            for channel in range(noisy.shape[1])
        )
        x = self.luma_in(luma.contiguous(memory_format=torch.channels_last))
        if chroma:
            x = x + self.chroma_in(
                torch.cat(chroma, 1).contiguous(memory_format=torch.channels_last)
            )
        return x

    def corrected(self, pilot: Tensor, x: Tensor) -> Tensor:
        correction = self.luma_out(x)
        if pilot.shape[1] > 1:
            correction = torch.cat([correction, self.chroma_out(x)], 1)
        return pilot + F.pixel_shuffle(correction.float(), 2) * _CORRECTION_SCALE
