"""BM3D: Dabov, Foi, Katkovnik and Egiazarian, doi:10.1109/TIP.2007.901238."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.grain import coefficient_variance
from gpdenoise.parts import part
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.matching import Search, match, thinned
from gpdenoise.patches.rows import Blend, aligned, batches, gather
from gpdenoise.patches.simd import X8, X64, at, exceeds, load, splat, store, total
from gpdenoise.steps import Observed

SIZE = 8
_KAISER = np.outer(np.kaiser(SIZE, 2.0), np.kaiser(SIZE, 2.0)).astype(np.float32)
_ROOT_HALF = np.float32(np.sqrt(0.5))


def _dct() -> Array:
    return np.cos(np.pi * np.outer(np.arange(SIZE), np.arange(SIZE) + 0.5) / SIZE)


def _bior15() -> Array:
    """The periodic biorthogonal 1.5 wavelet transform, to full depth."""
    low_pass = np.array([3, -3, -22, 22, 128, 128, 22, -22, -3, 3]) / 256
    smooth = np.eye(SIZE)
    details: list[Array] = []
    while len(smooth) > 1:
        details.insert(0, smooth[::2] - smooth[1::2])
        taps = np.arange(0, len(smooth), 2)[:, None] + np.arange(-4, 6)
        smooth = low_pass @ smooth[taps % len(smooth)]
    return np.vstack([smooth, *details])


def _with_inverse(basis: Array) -> Floats:
    """T, Tᵀ, T⁻¹ and T⁻ᵀ, with T's rows scaled so that each coefficient has unit noise."""
    forward = basis / np.linalg.norm(basis, axis=1, keepdims=True)
    inverse = np.linalg.inv(forward)
    return np.array([forward, forward.T, inverse, inverse.T], np.float32)


_TRANSFORMS = {"dct": _with_inverse(_dct()), "bior1.5": _with_inverse(_bior15())}


@part("bm3d")
@dataclass(frozen=True)
class Bm3d:
    """Hard thresholding, then Wiener filtering if `wiener` is given. Colour is matched on luma."""

    hard: Search
    wiener: Search | None = None
    transform: str = "dct"  # of the hard-thresholding pass
    threshold: float = 2.7
    chroma_every: int = 1  # chroma is thresholded in one group of this many, along each axis

    def __post_init__(self) -> None:
        for search in filter(None, (self.hard, self.wiener)):
            if search.size != SIZE or search.count.bit_count() != 1:
                raise ValueError(f"BM3D needs a power of two of 8×8 patches, not {search}")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes] = ()) -> Planes:
        luma = match(noisy.planes[0], self.hard)
        chroma = thinned(luma, noisy.planes.shape[1:], self.hard, self.chroma_every)
        basic = np.empty_like(noisy.planes)
        for channel, (plane, grain) in enumerate(zip(noisy.planes, noisy.grain, strict=True)):
            groups = chroma if channel else luma
            basic[channel] = _filter(plane, grain, None, groups, self.transform, self.threshold)
        if self.wiener is None:
            return basic
        groups = match(basic[0], self.wiener)
        channels = zip(noisy.planes, noisy.grain, basic, strict=True)
        return np.stack([_filter(*channel, groups, "dct", 1.0) for channel in channels])


# The cheap estimate that the network and the presets start from.
PILOT = Bm3d(Search(count=8, window=16, stride=4), threshold=3.0)
# The paper's groups, transforms and threshold.
FULL = Bm3d(Search(count=16, window=48, stride=4), Search(count=32, window=48, stride=2), "bior1.5")


def _filter(
    noisy: Floats,
    grain: Floats,
    guide: Floats | None,
    groups: Indices,
    transform: str,
    level: float,
) -> Floats:
    """One pass of collaborative filtering against `level` times the noise.

    It is a Wiener filter if there is a guide, and a hard threshold otherwise.
    """
    basis = _TRANSFORMS[transform]
    noise_var = (level**2 * coefficient_variance(grain, basis[0])).astype(np.float32)
    blend, scratch = Blend(noisy.shape, _KAISER), aligned((SIZE, SIZE))
    rows = guide_rows = None
    for batch in batches(groups):
        rows = gather(noisy, batch, SIZE, rows)
        if guide is not None:
            guide_rows = gather(guide, batch, SIZE, guide_rows)
        weights = np.empty(batch.shape, np.float32)
        _shrink_groups(rows, guide_rows, basis, noise_var, scratch, weights)
        blend.add(rows, batch, weights)
    return blend.mean()


@step
def _multiply(left: Floats, i: int, right: Floats, j: int, out: Floats, k: int) -> None:
    """The product of the 8×8 matrices at flat indices `i` and `j`, written at `k`."""
    r0, r1 = load(right, j, X8), load(right, j + 8, X8)
    r2, r3 = load(right, j + 16, X8), load(right, j + 24, X8)
    r4, r5 = load(right, j + 32, X8), load(right, j + 40, X8)
    r6, r7 = load(right, j + 48, X8), load(right, j + 56, X8)
    for y in range(SIZE):
        n = i + 8 * y
        row = r0 * at(left, n) + r1 * at(left, n + 1) + r2 * at(left, n + 2) + r3 * at(left, n + 3)
        row = row + r4 * at(left, n + 4) + r5 * at(left, n + 5)
        store(out, k + 8 * y, row + r6 * at(left, n + 6) + r7 * at(left, n + 7))


@step
def _transform(rows: Floats, first: int, basis: Floats, inverse: bool, scratch: Floats) -> None:
    """A group's 3-D transform, in place: `basis` over each patch, and Haar across them."""
    count, matrix = rows.shape[1], 128 if inverse else 0
    for patch in range(first, first + 64 * count, 64):
        _multiply(rows, patch, basis, matrix + 64, scratch, 0)
        _multiply(basis, matrix, scratch, 0, rows, patch)
    gap = count // 2 if inverse else 1
    while 0 < gap < count:
        for patch in range(first, first + 64 * count, 128 * gap):
            a, b = load(rows, patch, X64), load(rows, patch + 64 * gap, X64)
            store(rows, patch, (a + b) * _ROOT_HALF)
            store(rows, patch + 64 * gap, (a - b) * _ROOT_HALF)
        gap = gap // 2 if inverse else gap * 2


@kernel
def _shrink_groups(
    rows: Floats,
    guide: Floats | None,
    basis: Floats,
    noise_var: Floats,
    scratch: Floats,
    weights: Floats,
) -> None:
    """Filter each group in place, and weigh it by the inverse of the noise that it keeps."""
    count = rows.shape[1]
    for group in range(len(rows)):
        first = group * count * 64
        _transform(rows, first, basis, False, scratch)
        if guide is not None:
            _transform(guide, first, basis, False, scratch)
            guide[group, 0, 0] = 0
        # The group's mean is set aside, so that the result does not depend on where zero is.
        level, rows[group, 0, 0] = rows[group, 0, 0], 0
        kept = splat(0.0, X8)
        for index in range(first, first + count * 64, 8):
            spectrum, noise = load(rows, index, X8), load(noise_var, index & 63, X8)
            if guide is None:
                gain = exceeds(spectrum * spectrum, noise)
            else:
                power = load(guide, index, X8) * load(guide, index, X8)
                gain = power / (power + noise)
            store(rows, index, spectrum * gain)
            kept += gain * gain
        rows[group, 0, 0] = level
        _transform(rows, first, basis, True, scratch)
        for member in range(count):
            weights[group, member] = 1 / (total(kept) + 1)
