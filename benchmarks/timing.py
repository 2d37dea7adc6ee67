"""Time methods against each other: same run, same images, best of several."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from .methods import Worker
from .scoring import add_noise, centre_crop

ROUNDS = 3
# A quick call is repeated within a round, since brief timings are the noisiest.
MIN_SECONDS = 0.15
WARM_UP_SIDE = 64

# Images, and the methods that are timed on them.
Trial = tuple[Sequence[np.ndarray], Sequence[str]]


def time_trials(trials: dict[str, Trial], sigma: float, threads: int) -> dict[str, dict]:
    """Seconds per megapixel, by trial and then by method."""
    with ExitStack() as stack:
        names = {name for _, entrants in trials.values() for name in entrants}
        workers = {name: stack.enter_context(Worker(name, threads)) for name in names}
        return {
            trial: _race([workers[name] for name in entrants], images, sigma)
            for trial, (images, entrants) in trials.items()
        }


def _race(workers: list[Worker], images: Sequence[np.ndarray], sigma: float) -> dict[str, float]:
    noisy = [add_noise(clean, sigma, index) for index, clean in enumerate(images)]
    for worker in workers:
        worker(centre_crop(noisy[0], WARM_UP_SIDE), sigma)
    # Methods take turns, so that a slow spell on the machine does not fall on one of them.
    rounds = [
        [[_best_seconds(worker, image, sigma) for image in noisy] for worker in workers]
        for _ in range(ROUNDS)
    ]
    megapixels = sum(image.shape[0] * image.shape[1] for image in images) / 1e6
    return {
        worker.name: float(seconds.sum()) / megapixels
        for worker, seconds in zip(workers, np.min(rounds, axis=0), strict=True)
    }


def _best_seconds(worker: Worker, image: np.ndarray, sigma: float) -> float:
    times = []
    while sum(times) < MIN_SECONDS:
        times.append(worker.timed(image, sigma)[1])
    return min(times)
