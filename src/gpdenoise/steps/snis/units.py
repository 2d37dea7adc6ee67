"""Find the gain and offset that carry the examples to a tile's brightness and units."""

from typing import NamedTuple

import numpy as np

from gpdenoise.arrays import Floats
from gpdenoise.patches.rows import grid
from gpdenoise.steps.snis.bank import OUT_OF_REACH, Bank, Index, encode, shortlist

_PROBES = 96
_ROUNDS = 3
# Misfits, in units of the noise's variance for each axis of the code.
_CLOSE_ENOUGH = 0.4
_CLEARLY_BETTER = 0.7


class Units(NamedTuple):
    """The tile's value is `gain` times the bank's, plus `offset`."""

    gain: float
    offset: float


def find_units(
    bank: Bank, index: Index, guide: Floats, noise_var: float, likely: Units, rescale: bool = False
) -> Units:
    """`likely`, unless other units explain a sample of the guide's patches clearly better.

    With `rescale`, `likely` is known only up to a factor.
    """
    positions = grid(guide.shape, bank.size, max(1, int((guide.size / (4 * _PROBES)) ** 0.5)))
    codes = encode(guide, positions, bank.basis)
    # Busy patches tell the gain, and a few of the rest tell the offset.
    by_contrast = np.argsort(-np.square(codes[:, 1:]).sum(axis=1), kind="stable")
    ranks = np.linspace(0, 1, min(_PROBES, len(codes))) ** 2 * (len(codes) - 1)
    probes, flat = codes[by_contrast[ranks.astype(int)]], bank.basis.sum(axis=0)

    def trial(units: Units, in_proportion: bool = False) -> tuple[float, Units]:
        """The misfit of the nearest examples, and the units that fit those examples best."""
        queries = ((probes - units.offset * flat) / units.gain).astype(np.float32)
        members, distances = shortlist(index, queries, bank.assign(queries))
        found = distances.min(axis=1) < OUT_OF_REACH / 2
        if not found.any():
            return np.inf, units
        nearest = np.take_along_axis(members, distances.argmin(axis=1)[:, None], 1)[found, 0]
        blocks, lanes = np.divmod(nearest, members.shape[1])
        examples = index.codes[blocks, :, lanes].astype(np.float64)
        misfit = np.mean((queries[found] - examples) ** 2) * units.gain**2 / noise_var
        design = np.column_stack([examples.ravel(), np.tile(flat, len(examples))])
        if in_proportion:
            factor = np.linalg.lstsq((design @ units)[:, None], probes[found].ravel())[0]
            gain, offset = factor * units
        else:
            gain, offset = np.linalg.lstsq(design, probes[found].ravel())[0]
        return float(misfit), Units(float(gain), float(offset)) if gain > least_gain else units

    least_gain = noise_var**0.5 / 2  # examples much fainter than the noise would match anything
    for _ in range(_ROUNDS if rescale else 0):
        _, likely = trial(likely, in_proportion=True)
    best, (misfit, _) = likely, trial(likely)
    if misfit < _CLOSE_ENOUGH:
        return likely
    to_beat = _CLEARLY_BETTER * misfit
    low, high = map(float, np.quantile(guide[::2, ::2], [0.002, 0.998]))
    gain = max(high - low, 2 * least_gain)
    # The tile may span all of the examples' range, or only its bright or its dark part.
    for units in (Units(gain, low), Units(1.5 * gain, high - 1.5 * gain), Units(1.5 * gain, low)):
        for _ in range(_ROUNDS):
            misfit, refined = trial(units)
            if misfit < to_beat:
                best, to_beat = units, misfit
            units = refined
    return best
