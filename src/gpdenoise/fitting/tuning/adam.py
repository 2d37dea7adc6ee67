"""The Adam optimiser (Kingma and Ba, arXiv:1412.6980), with a rate that falls to zero."""

import numpy as np

from gpdenoise.arrays import Floats


class Adam:
    """Changes `weights` in place. The rate first rises over `warm_up` of the updates."""

    def __init__(self, weights: Floats, rate: float, updates: int, warm_up: int = 1) -> None:
        done = np.arange(updates)
        self._rates = (rate * np.minimum((done + 1) / warm_up, 1 - done / updates)).tolist()
        self._weights, self._done = weights, 0
        self._momentum, self._energy = np.zeros((2, *weights.shape), np.float32)

    def update(self, gradient: Floats) -> None:
        rate, self._done = self._rates[self._done], self._done + 1
        self._momentum += 0.1 * (gradient - self._momentum)
        self._energy += max(0.01, 1 / self._done) * (gradient**2 - self._energy)
        self._weights -= rate * self._momentum / (np.sqrt(self._energy) + 1e-8)
