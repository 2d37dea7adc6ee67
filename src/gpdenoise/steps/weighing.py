"""Weigh a pipeline's estimate against the blind network's, by place and by scale.

Their errors differ: one trusts a description of the noise, and the other its training. So a blend
of the two is usually better than either, and neither's failure is the result's.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from gpdenoise.arrays import Floats, Planes
from gpdenoise.cells import averaged, enlarged, pooled
from gpdenoise.opinion import Opinion
from gpdenoise.parts import part

CLUES, BANDS = 14, 3
_NEAR, _FAR = 3, 9  # cells
_FLOOR = 1e-3  # in units of the noise's variance


def clues(noisy: Planes, change: Planes, smooth: Planes, blind: Opinion) -> Floats:
    """What tells which estimate is the better in each cell, as (clue, plane, y, x)."""
    removed = noisy - blind.estimate
    power = removed * removed
    local = np.stack([np.exp(blind.error.clip(max=5)), pooled(change * change)])
    wide = [pooled(x) for x in (smooth * smooth, power, power * power, change * removed)]
    unevenness = (blind.scale - averaged(blind.scale, 5)) ** 2
    far = averaged(np.stack([*local, *wide[:3], unevenness, wide[3]]), _FAR)
    logs = np.log(np.concatenate([averaged(local, _NEAR), far[:-1]]).clip(_FLOOR, 1e3))
    agreement = far[-1] * np.exp(-(logs[3] + logs[5]) / 2)
    # Which plane it is, each as a clue of its own.
    roles = np.zeros((3, len(noisy), 1, 1), np.float32)
    roles[0], roles[1], roles[2, 1:] = 1, len(noisy) > 1, 1
    mixed = [agreement.clip(-1, 1), logs[2] * logs[3] / 8, logs[0] * logs[0] / 8]
    return np.concatenate([logs, mixed, np.broadcast_to(roles, (3, *agreement.shape))])


def blurred(planes: Planes) -> Planes:
    """By about a pixel, which parts the finest band from the rest."""
    wider = np.pad(planes, [(0, 0), (2, 2), (2, 2)], "symmetric")
    for _ in range(4):
        wider = wider[:, 1:] + wider[:, :-1]
        wider = wider[..., 1:] + wider[..., :-1]
    return wider / np.float32(256)


def broad(planes: Planes) -> tuple[Floats, Floats]:
    """In cells, what is wider than about 12 pixels, and what is wider than about 40."""
    wide = averaged(averaged(pooled(planes), 3), 3)
    return wide, averaged(wide, _FAR)


@part("weighing")
@dataclass(frozen=True, eq=False)
class Weighing:
    shares: Floats  # (band, clue): the log odds of the pipeline's share, from the finest band
    variance: Floats  # (clue,): the logarithm of the result's

    def __call__(
        self, noisy: Planes, informed: Planes, blind: Opinion, *, with_std: bool
    ) -> tuple[Planes, Planes | None]:
        """The blend, and its variance if that is wanted."""
        change = informed - blind.estimate
        smooth = blurred(change)
        found = clues(noisy, change, smooth, blind)
        fine, middle, coarse = 1 - blind.trust * expit(-np.tensordot(self.shares, found, 1))
        # The widest band is left to the blind network, so no tile has a level or a hue of its own.
        wide, widest = broad(change)
        low = (coarse - middle) * wide - blind.trust * coarse * widest
        blend = blind.estimate + enlarged(low, noisy.shape)
        blend += enlarged(fine, noisy.shape) * change
        blend += enlarged(middle - fine, noisy.shape) * smooth
        if not with_std:
            return blend, None
        variance = np.exp(np.tensordot(self.variance, found, 1))
        # An estimate that has been overruled says nothing of the error, which the noise bounds.
        variance = blind.trust * variance + (1 - blind.trust) * variance.clip(max=1)
        return blend, enlarged(variance, noisy.shape)


# Fitted for `balanced`, and used by any model that has none of its own.
WEIGHTS = Path(__file__).with_suffix(".npz")
with np.load(WEIGHTS) as _file:
    USUAL = Weighing(**_file)
