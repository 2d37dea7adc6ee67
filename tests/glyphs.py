"""A class of tiny images with much to learn: pages of a few made-up glyphs."""

import numpy as np

ALPHABET = np.random.default_rng(0).random((6, 4, 4)).round().repeat(2, 1).repeat(2, 2)


def page(seed, cells=(6, 6)):
    chosen = ALPHABET[np.random.default_rng(seed).integers(len(ALPHABET), size=cells)]
    spaced = np.pad(chosen, ((0, 0), (0, 0), (1, 2), (1, 2)))
    return 230 - 200 * spaced.transpose(0, 2, 1, 3).reshape(11 * cells[0], -1)


def noisy(clean, sigma=40, seed=0):
    return clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)


def gain(clean, before, after):
    """In dB."""
    return 10 * np.log10(np.mean((before - clean) ** 2) / np.mean((after - clean) ** 2))
