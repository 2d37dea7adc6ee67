"""The built-in priors of EPLL and LSSC, from the training photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.fitting.mixture import fit_mixture, refine
from gpdenoise.patches.rows import gather, grid
from gpdenoise.steps import epll, lssc
from gpdenoise.steps.mixture import Mixture
from training.dictionary import fit_dictionary
from training.diet import Diet, random_sigma

_CROP, _PATCHES_PER_CROP = 96, 200
_CLASS_PATCHES = 150_000
_VISIBLE = 6.0  # grey levels: under noise, the shape of a much fainter patch does not matter

_SHAPES, _RANK, _RIDGE = 96, 32, 1e-3
# Close together where the noise matters, and then wide enough for any contrast.
_SCALES = np.append(0.004 * 2.5 ** np.arange(13), [1.5e3, 3e4, 1e10]).astype(np.float32)
_BETAS = np.array([0.8, 4, 8, 16, 32, 64], np.float32)

_ATOMS, _PENALTY = 512, 0.12


def fit_epll(data: Path, seed: int = 0) -> epll.Epll:
    """Learn shapes from patches of unit contrast, then how often each comes at each scale."""
    diet, rng = Diet(data), np.random.default_rng(seed)
    shapes = _of_unit_contrast(_patches(diet, rng, epll.SIZE, crops=8000), rng)
    mixture = fit_mixture(
        shapes, _SHAPES, rng, ridge=_RIDGE, iterations=24, zero_mean=True, batch=80_000
    )
    for _ in range(2):
        mixture = refine(mixture, rng.choice(shapes, 500_000), ridge=_RIDGE, zero_mean=True)
    patches = _patches(diet, rng, epll.SIZE, crops=1000)
    patches /= np.array([random_sigma(rng) for _ in patches], np.float32)[:, None]
    return epll.Epll(_weighted(_flat_tailed(mixture), patches, rng), _BETAS)


def fit_class_epll(planes: Sequence[Array], sigma: float, seed: int = 0) -> epll.Epll:
    """A smaller prior from grey images of one class, from 0 to 255: the slides' baseline."""
    rng = np.random.default_rng(seed)
    count = 1 + _CLASS_PATCHES // len(planes)
    patches = np.concatenate([_centred(plane, rng, epll.SIZE, count) for plane in planes])
    shapes = _of_unit_contrast(patches, rng)
    mixture = fit_mixture(
        shapes, _SHAPES, rng, ridge=_RIDGE, iterations=12, zero_mean=True, batch=40_000
    )
    return epll.Epll(_weighted(_flat_tailed(mixture), patches / np.float32(sigma), rng), _BETAS)


def fit_lssc(data: Path, seed: int = 0) -> lssc.Lssc:
    """Learn the dictionary that is later adapted to each image."""
    diet, rng = Diet(data), np.random.default_rng(seed)
    shapes = _of_unit_contrast(_patches(diet, rng, lssc.SIZE, crops=4000), rng)
    shapes /= lssc.SIZE  # to unit length, which the penalty assumes
    atoms = fit_dictionary(shapes, _ATOMS, rng, penalty=_PENALTY, iterations=700)
    return lssc.Lssc(atoms.astype(np.float16))


def _patches(diet: Diet, rng: Generator, size: int, crops: int) -> Floats:
    """Grey patches less their means."""
    planes = (diet.clean(rng, _CROP, 1)[0] for _ in range(crops))
    return np.concatenate([_centred(plane, rng, size, _PATCHES_PER_CROP) for plane in planes])


def _centred(plane: Array, rng: Generator, size: int, count: int) -> Floats:
    corners = rng.choice(grid(plane.shape, size, 1), count)
    rows = gather(np.ascontiguousarray(plane, np.float32), corners, size)[:, : size * size]
    return rows - rows.mean(axis=1, keepdims=True)


def _of_unit_contrast(patches: Floats, rng: Generator) -> Floats:
    """Most of the visible patches and a few faint ones, each scaled to unit variance."""
    variance = np.einsum("ij,ij->i", patches, patches) / patches.shape[1]
    kept = rng.random(len(patches)) < variance / (variance + _VISIBLE**2)
    return patches[kept] / np.sqrt(variance[kept, None])


def _flat_tailed(mixture: Mixture) -> epll.PatchPrior:
    """Keep each covariance's leading axes, and the mean of its other variances."""
    values, vectors = np.linalg.eigh(mixture.covariances)
    # The least variance is along the constant patch, which the prior leaves out.
    tail = values[:, 1:-_RANK].mean(axis=1, keepdims=True)
    return epll.PatchPrior(
        axes=np.ascontiguousarray(vectors[:, :, -_RANK:].mT, np.float16),
        variances=np.hstack([values[:, -_RANK:], tail]).astype(np.float32),
        scales=_SCALES,
        log_weights=np.zeros((len(values), epll.SCALES), np.float32),
    )


def _weighted(prior: epll.PatchPrior, patches: Floats, rng: Generator) -> epll.PatchPrior:
    """Weigh each component by how many of the slightly noisy patches choose it."""
    noise_var = 1 / float(_BETAS[-1])
    noise = noise_var**0.5 * rng.standard_normal(patches.shape, np.float32)
    rows = patches + noise - noise.mean(axis=1, keepdims=True)
    labels = epll.PatchFilter(prior, noise_var).classify(rows)
    counts = 1 + np.bincount(labels, minlength=prior.log_weights.size)
    log_weights = np.log(counts / counts.sum()).astype(np.float32)
    return replace(prior, log_weights=log_weights.reshape(prior.log_weights.shape))
