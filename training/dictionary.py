"""Online dictionary learning: Mairal, Bach, Ponce and Sapiro, doi:10.1145/1553374.1553463."""

import numpy as np
from numpy.random import Generator

from gpdenoise.arrays import Array, Floats
from gpdenoise.steps.lssc import unit_atoms, update_atoms

_FORGETTING = 10  # the higher, the sooner codes found with an early dictionary stop counting


def fit_dictionary(
    patches: Floats,
    n_atoms: int,
    rng: Generator,
    *,
    penalty: float,
    iterations: int,
    batch: int = 512,
) -> Floats:
    """Unit atoms, one a row, that minimise the lasso's cost over LSSC's centred patches."""
    varied = np.flatnonzero(np.ptp(patches, axis=1) > 0)
    if len(varied) < n_atoms:
        raise ValueError(f"cannot learn {n_atoms} atoms from {len(varied)} patches with contrast")
    atoms = unit_atoms(patches[rng.choice(varied, n_atoms, replace=False)])
    A, B = np.zeros((n_atoms, n_atoms), np.float32), np.zeros_like(atoms)
    for turn in range(iterations):
        X = patches[rng.choice(varied, batch)]
        codes, memory = lasso(X, atoms, penalty), (turn / (turn + 1)) ** _FORGETTING
        A, B = memory * A + codes.T @ codes, memory * B + codes.T @ X
        atoms = update_atoms(atoms, A, B)
    return atoms


def lasso(X: Floats, atoms: Floats, penalty: float, iterations: int = 30) -> Floats:
    """Codes that minimise ½ ‖X − codes · atoms‖² + penalty Σ |codes|, by ADMM."""
    # By Woodbury's identity, the ridge step solves a system of only a patch's size.
    rho = 8 * penalty
    gain = np.linalg.solve(atoms.T @ atoms + rho * np.eye(atoms.shape[1]), atoms.T)
    gain = gain.astype(np.float32)
    codes: Array = np.zeros((len(X), len(atoms)), np.float32)
    dual = codes
    for _ in range(iterations):
        unshrunk = (X - (codes - dual) @ atoms) @ gain + codes
        dual = unshrunk.clip(-penalty / rho, penalty / rho)
        codes = unshrunk - dual
    return codes
