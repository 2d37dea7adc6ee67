"""BM3D: Dabov, Foi, Katkovnik and Egiazarian, doi:10.1109/TIP.2007.901238."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Array, Floats, Indices, Planes
from gpdenoise.grain import coefficient_variance
from gpdenoise.parts import part
from gpdenoise.patches.dct import dct
from gpdenoise.patches.jit import kernel, step
from gpdenoise.patches.matching import Search, match, thinned
from gpdenoise.patches.rows import Blend, Canvas, add_patch, aligned, read_patch
from gpdenoise.patches.simd import X8, X32, at, exceeds, load, splat, store, total
from gpdenoise.steps import Observed

SIZE = 8
_KAISER = np.kaiser(SIZE, 2.0).astype(np.float32)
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


# The cheapest estimate that is of use.
PILOT = Bm3d(Search(count=8, window=16, stride=4), threshold=3.0)
# What the network learns to correct.
NETWORK_PILOT = Bm3d(
    Search(count=16, window=48, stride=4, toll=0.3, cross=True), threshold=3.0, chroma_every=2
)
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
    blend, scratch = Blend(noisy.shape, _KAISER), aligned((2 * groups.shape[1] + 1, SIZE, SIZE))
    _filter_groups(
        noisy,
        guide,
        groups,
        None if transform == "dct" else basis,
        noise_var,
        scratch,
        blend.canvas,
    )
    return blend.mean()


@step
def _multiply(left: Floats, i: int, right: Floats, j: int, out: Floats, k: int) -> None:
    """The product of the 8×8 matrices at flat indices `i` and `j`, written at `k`."""
    for y in range(0, 64, SIZE):
        row = splat(0.0, X8)
        for n in range(SIZE):
            row += load(right, j + 8 * n, X8) * at(left, i + y + n)
        store(out, k + y, row)


@step
def _transform(scratch: Floats, first: int, basis: Floats | None, inverse: bool) -> None:
    """One patch's 2-D transform, in place: the DCT if there is no basis."""
    if basis is None:
        dct(scratch, first, inverse)
    else:
        matrix, spare = 128 if inverse else 0, scratch.size - 64
        _multiply(scratch, first, basis, matrix + 64, scratch, spare)
        _multiply(basis, matrix, scratch, spare, scratch, first)


@step
def _haar(scratch: Floats, first: int, count: int, inverse: bool) -> None:
    """The transform across a group's patches, in place."""
    gap = count // 2 if inverse else 1
    while 0 < gap < count:
        patch = first
        while patch < first + 64 * count:
            for index in (patch, patch + 32):
                a, b = load(scratch, index, X32), load(scratch, index + 64 * gap, X32)
                store(scratch, index, (a + b) * _ROOT_HALF)
                store(scratch, index + 64 * gap, (a - b) * _ROOT_HALF)
            patch += 128 * gap
        gap = gap // 2 if inverse else gap * 2


@step
def _spectra(
    plane: Floats, group: Indices, basis: Floats | None, scratch: Floats, first: int
) -> float:
    """A group's 3-D transform, less its mean, which is returned: zero must not be special."""
    for member in range(len(group)):
        read_patch(plane, at(group, member), X8, scratch, first + 64 * member)
    _haar(scratch, first, len(group), False)
    for member in range(len(group)):
        _transform(scratch, first + 64 * member, basis, False)
    level, scratch[first // 64, 0, 0] = at(scratch, first), 0
    return level


@kernel
def _filter_groups(
    noisy: Floats,
    guide: Floats | None,
    groups: Indices,
    basis: Floats | None,
    noise_var: Floats,
    scratch: Floats,
    canvas: Canvas,
) -> None:
    """Each group is weighed by the inverse of the noise that it keeps."""
    count = groups.shape[1]
    for number in range(len(groups)):
        group, kept = groups[number], np.float32(1)
        level = _spectra(noisy, group, basis, scratch, 0)
        if guide is not None:
            _spectra(guide, group, basis, scratch, 64 * count)
        for member in range(count):
            gains = splat(0.0, X8)
            for y in range(SIZE):
                index = 64 * member + 8 * y
                spectrum, noise = load(scratch, index, X8), load(noise_var, 8 * y, X8)
                if guide is None:
                    gain = exceeds(spectrum * spectrum, noise)
                else:
                    expected = load(scratch, index + 64 * count, X8)
                    gain = expected * expected / (expected * expected + noise)
                store(scratch, index, spectrum * gain)
                gains += gain * gain
            kept += total(gains)
            if member == 0:
                scratch[0, 0, 0] = level
            if member == 0 or total(gains) > 0:  # a threshold leaves nothing of most
                _transform(scratch, 64 * member, basis, True)
        _haar(scratch, 0, count, True)
        for member in range(count):
            add_patch(scratch, 64 * member, X8, canvas, at(group, member), np.float32(1) / kept)
