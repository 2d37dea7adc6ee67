"""The blind network: told nothing of the noise, it gives an estimate, its error, and the noise."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from training.unet import Conv, Level, Shape

SHAPE: Shape = ((32, 1, 1), (64, 1, 1), (96, 1, 1), (128, 2, 0))
BANDS = 4
VARIANCES = 2 + BANDS  # of the estimate's error, of the noise, and of the noise in each band
_PLANE_INPUTS, _LUMA_INPUTS = 9, 5


def _box(x: Tensor, y_side: int, x_side: int | None = None) -> Tensor:
    sides = (y_side, x_side or y_side)
    return F.avg_pool2d(x, sides, 1, (sides[0] // 2, sides[1] // 2), count_include_pad=False)


def _enlarged(x: Tensor, factor: float) -> Tensor:
    return F.interpolate(x, scale_factor=factor, mode="bilinear")


def pyramid(x: Tensor) -> list[Tensor]:
    """A Laplacian pyramid's bands, each at its own resolution, from the finest."""
    bands = []
    for _ in range(BANDS):
        coarse = F.avg_pool2d(x, 2)
        bands.append(x - _enlarged(coarse, 2.0))
        x = coarse
    return bands


def _bounded(x: Tensor, energy: Tensor) -> Tensor:
    """Values over their local contrast, so that no image takes the network outside its training."""
    return x * (2 / (2 + energy).sqrt())


class Seen:
    """An image as the network meets it: bands in units of a smooth local scale, so that neither
    its own units nor an offset matter."""

    def __init__(self, noisy: Tensor) -> None:
        self.bands = fine, *rest = pyramid(noisy)
        self.coarser = [rest[0], _enlarged(rest[1], 2.0), _enlarged(rest[2], 4.0)]
        energy = F.avg_pool2d(fine * fine, 2)
        cells = F.avg_pool2d(energy.mean(1, keepdim=True), 4)
        # A geometric mean heeds the quiet cells, where noise shows, more than edges.
        quiet = _box(_box((cells + 0.01 * _box(cells, 3) + 1e-24).log(), 3), 3).exp()
        self.scale = scale = _enlarged((quiet + 0.004 * _box(cells, 3)).sqrt(), 4.0)
        self._fine, self._energy = fine, energy / (scale * scale)

    def features(self) -> Tensor:
        """Luma's, then each chroma plane's, at half resolution."""
        planes = []
        for plane in range(self._fine.shape[1]):
            detail = F.pixel_unshuffle(self._fine[:, plane : plane + 1], 2) / self.scale
            energy = _box(self._energy[:, plane : plane + 1], 3)
            detail = _bounded(detail, energy)
            relief = torch.cat([x[:, plane : plane + 1] for x in self.coarser], 1) / self.scale
            relief_energy = _box((relief * relief).mean(1, keepdim=True), 3)
            strengths = 0.4 * (torch.cat([energy, relief_energy], 1) + 0.02).log()
            planes += [detail, 1.5 * _bounded(relief, relief_energy), strengths]
            if plane == 0:
                planes.append(self._stripes(detail, planes[1][:, :1]))
        return torch.cat(planes, 1)

    def _stripes(self, detail: Tensor, relief: Tensor) -> Tensor:
        """Long means along rows and columns, which show banding, and the slope of the scale."""
        a, b, c, d = detail.split(1, 1)
        rows = torch.cat([a + b - c - d, 4 * relief], 1)
        columns = torch.cat([a - b + c - d, 4 * relief], 1)
        rows = _box(F.avg_pool2d(rows, (1, 4)), 1, 11)
        columns = _box(F.avg_pool2d(columns, (4, 1)), 11, 1)
        log_scale = self.scale.log()
        return torch.cat(
            [
                0.7 * F.interpolate(rows, scale_factor=(1.0, 4.0)),
                0.7 * F.interpolate(columns, scale_factor=(4.0, 1.0)),
                (8 * (log_scale - _box(log_scale, 5))).tanh(),
            ],
            1,
        )


class BlindNet(nn.Module):
    def __init__(self, shape: Shape = SHAPE) -> None:
        super().__init__()
        outputs, width = 4 + BANDS, shape[0][0]
        self.luma_in = Conv(_PLANE_INPUTS + _LUMA_INPUTS, width, 3)
        self.colour_in = Conv(3 * _PLANE_INPUTS + _LUMA_INPUTS, width, 3)
        self.trunk = Level(shape)
        self.luma_out = Conv(width, outputs, 3, gain=0)
        self.colour_out = Conv(width, 3 * outputs, 3, gain=0)
        self.meter = Conv(width, 48, 2, stride=2)
        self.luma_variances = Conv(48, VARIANCES, 1, gain=0)
        self.colour_variances = Conv(48, 3 * VARIANCES, 1, gain=0)

    def forward(self, noisy: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, plane, y, x), with sides that are multiples of 16."""
        seen = Seen(noisy)
        return self.answered(seen, self.trunk(self.embedded(seen)))

    def embedded(self, seen: Seen) -> Tensor:
        layer = self.luma_in if seen.bands[0].shape[1] == 1 else self.colour_in
        return layer(seen.features().contiguous(memory_format=torch.channels_last))

    def answered(self, seen: Seen, x: Tensor) -> tuple[Tensor, Tensor]:
        """What to take away, and the log variances, (batch, kind and plane, y / 4, x / 4)."""
        fine = seen.bands[0]
        planes = 1 if fine.shape[1] == 1 else 3
        out = (self.luma_out if planes == 1 else self.colour_out)(x).float().contiguous()
        rest, finest, *gates = out.split([4 * planes, *[planes] * BANDS], 1)
        # A gate of 1 takes a whole band exactly, which a flat ground needs.
        shares = [torch.sigmoid(2 * gate - shift) for shift, gate in enumerate(gates)]
        coarse = sum(share * band for share, band in zip(shares, seen.coarser, strict=True))
        removed = (
            F.interpolate(torch.sigmoid(2 * finest + 1), scale_factor=2.0) * fine
            + _enlarged(coarse, 2.0)
            + F.pixel_shuffle(0.3 * rest * seen.scale, 2)
        )
        head = self.luma_variances if planes == 1 else self.colour_variances
        relative = 2 * head(F.relu(self.meter(x))).float() - 1.5
        return removed, relative + 2 * F.avg_pool2d(seen.scale, 2).log()
