"""Which images of a FITS file are the science, and which only describe it."""

import math
import re
from typing import Any

import numpy as np

from gpdenoise.arrays import Array
from gpdenoise.io.errors import FileError, check_size

_WORDS = (
    "ERRS?|ERROR|UNCERT|SIGMA|SIG(?!NAL)|STD|RMS|NOISE|VAR|COV|STAT|WHT|WGT|WT|WEIGHT|MASK|MSK|BPM|BAD"
    "|DQ|QUAL|FLAG|CTX|CONTEXT|THUMB|PREVIEW"
)
_AUXILIARY = re.compile(f"(?<![A-Z])(?:{_WORDS})|(?:{_WORDS}|VARIANCE|FLAGS)(?![A-Z])")
# These may be the subject of a file, but beside another image they are made from it or for it.
_COMPANION = re.compile(
    r"SKY|BACK|BKG|\bBG|MODEL|RESID|PSF|KERNEL|EXP|TIME|SEG|FLAT|DARK|BIAS|GAIN|WAVE|AREA|HITS|SAMP"
    r"|CONF|NCOMB|NPIX|COUNT|WCS|D2IM|MAP"
)
# Where observatories' pipelines say what an HDU holds.
_ROLE_KEYWORDS = ("EXTTYPE", "HDUCLAS2", "PRODTYPE", "DES_EXT")
UNNAMED = ("", "COMPRESSED_IMAGE")
_MASK_LEVELS = 8
_SAMPLE = 2**18  # pixels


def science_of(images: list[Any]) -> list[Any]:
    """The SCI extensions, or else the first image that describes no other, and those like it."""
    if named := [hdu for hdu in images if hdu.name == "SCI"]:
        return named
    candidates = [hdu for hdu in images if not _AUXILIARY.search(_role(hdu))]
    if not candidates:
        raise FileError("has no science image, only tables, spectra, errors or masks")
    first = candidates[0]
    if first.name in UNNAMED:
        return _by_content([hdu for hdu in candidates if hdu.name in UNNAMED])
    return [hdu for hdu in candidates if _stem(hdu) == _stem(first) or _is_sibling(hdu, first)]


def _role(hdu: Any) -> str:
    return " ".join([hdu.name, *(str(hdu.header.get(key, "")) for key in _ROLE_KEYWORDS)]).upper()


def _stem(hdu: Any) -> str:
    return re.sub(r"\d", "", hdu.name)


def _is_sibling(hdu: Any, first: Any) -> bool:
    """Whether this is another detector or band of the same kind, as N1 is to S1."""
    if hdu.name in UNNAMED or _COMPANION.search(_role(hdu)) or not _is_stored_alike(hdu, first):
        return False
    # A primary image with named extensions is the subject, and they are its by-products.
    is_numbered = _stem(hdu) != hdu.name
    return is_numbered or (first.name != "PRIMARY" and sorted(hdu.shape) == sorted(first.shape))


def _is_stored_alike(hdu: Any, first: Any) -> bool:
    return all(hdu.header.get(key) == first.header.get(key) for key in ("BITPIX", "BUNIT"))


def _by_content(images: list[Any]) -> list[Any]:
    """Among images with no names, only their pixels tell a detector from a mask or a variance."""
    if len(images) == 1:
        return images
    check_size(sum(math.prod(hdu.shape) for hdu in images))
    samples = {hdu: _sample(hdu.data) for hdu in images}
    masks = [hdu for hdu in images if _is_mask(samples[hdu])]
    if len(masks) == len(images):
        masks = []
    first = next(hdu for hdu in images if hdu not in masks)
    if masks and len(images) % len(masks) == 0:  # Each detector has a mask, and a place by it.
        images = images[images.index(first) :: len(images) // len(masks)]
    science: list[Any] = []
    for hdu in images:
        is_alike = _is_stored_alike(hdu, first) and _is_as_noisy(samples[hdu], samples[first])
        is_derived = any(_follows(samples[hdu], samples[other]) for other in science)
        if hdu is first or (is_alike and not is_derived and hdu not in masks):
            science.append(hdu)
    return science


def _sample(data: Array) -> Array:
    rows = data.reshape(-1, max(data.shape[-1], 2))
    return np.nan_to_num(rows[:: max(rows.size // _SAMPLE, 1)].astype(float), posinf=0, neginf=0)


def _is_mask(sample: Array) -> bool:
    counts = np.unique_counts(sample).counts
    is_mostly_one = bool(counts.max() > sample.size / 2)
    return len(counts) <= _MASK_LEVELS or (is_mostly_one and len(counts) <= 256)


def _is_as_noisy(sample: Array, first: Array) -> bool:
    """Detectors of one camera differ little in their noise. A variance is in other units."""
    own, usual = (
        np.median(steps[steps > 0]) if steps.any() else 0
        for steps in (np.abs(np.diff(sample)), np.abs(np.diff(first)))
    )
    return bool(usual / 3 <= own <= usual * 3)


def _follows(sample: Array, other: Array) -> bool:
    """Whether one image is a function of another, so that it rises and falls with its noise."""
    if sample.shape != other.shape or np.array_equal(sample, other):
        return False
    agreement = np.sign(np.diff(sample)) * np.sign(np.diff(other))
    return bool(abs(agreement.sum()) > 0.95 * np.count_nonzero(agreement))
