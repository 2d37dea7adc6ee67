"""Simulating costs more than learning, so samples are made in other processes, and used again."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from queue import Queue
from threading import Thread

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gpdenoise.arrays import Floats

CHANNELS = (1, 3)
# For a number of channels: images as (kind, plane, y, x), and anything else that goes with them.
Sampler = Callable[[Generator, int], tuple[Floats, ...]]
_AT_ONCE = 8
_CAPACITY = {"cpu": 1600, "cuda": 16_000}  # multiples of that
_WAITING = {"cpu": 4, "cuda": 1500}  # lots, which pile up while a GPU's kernels compile


def stacked(sampler: Sampler, rng: Generator, channels: int, number: int) -> list[Floats]:
    samples = [sampler(rng, channels) for _ in range(number)]
    return [np.stack(column) for column in zip(*samples, strict=True)]


class Pool:
    """The latest samples with one number of channels, on the device."""

    def __init__(self, capacity: int, device: str) -> None:
        self._capacity, self._device = capacity, device
        self._columns: list[Tensor] = []
        self.made = 0

    def add(self, columns: list[Floats]) -> None:
        self._columns = self._columns or [
            torch.empty(self._capacity, *column.shape[1:], device=self._device)
            for column in columns
        ]
        start = self.made % self._capacity
        for kept, column in zip(self._columns, columns, strict=True):
            kept[start : start + len(column)] = torch.from_numpy(column)
        self.made += len(columns[0])

    def batch(self, rng: Generator, number: int, side: int) -> list[Tensor]:
        """Random samples, cropped, mirrored and turned."""
        chosen = torch.randint(min(self.made, self._capacity), (number,), device=self._device)
        images, *rest = self._columns
        top, left = rng.integers(images.shape[-1] - side + 1, size=2)
        crops = images[..., top : top + side, left : left + side][chosen]
        crops = crops.flip([axis for axis in (-2, -1) if rng.random() < 0.5])
        return [crops.mT if rng.random() < 0.5 else crops, *(column[chosen] for column in rest)]


def _simulate(make_sampler: Callable[[], Sampler], seed: list[int], sender: Connection) -> None:
    sampler, rng = make_sampler(), np.random.default_rng(seed)
    for turn in count():
        channels = CHANNELS[turn % len(CHANNELS)]
        sender.send((channels, stacked(sampler, rng, channels, _AT_ONCE)))


class Supply:
    """Processes that simulate until this one ends, and a pool for each number of channels."""

    def __init__(
        self, make_sampler: Callable[[], Sampler], seed: int, processes: int, device: str
    ) -> None:
        context = multiprocessing.get_context("spawn")
        self.pools = {channels: Pool(_CAPACITY[device], device) for channels in CHANNELS}
        self._ready: Queue[tuple[int, list[Floats]] | None] = Queue(_WAITING[device])
        for number in range(processes):
            receiver, sender = context.Pipe(duplex=False)
            arguments = make_sampler, [seed, number], sender
            context.Process(target=_simulate, args=arguments, daemon=True).start()
            sender.close()
            Thread(target=self._receive, args=(receiver,), daemon=True).start()

    def restock(self, least: int, most: int) -> None:
        """Wait until each pool has had `least` samples, and take what is ready up to `most`."""
        while (made := min(pool.made for pool in self.pools.values())) < most:
            if made >= least and self._ready.empty():
                return
            self._take()

    def _take(self) -> None:
        if (made := self._ready.get()) is None:
            raise RuntimeError("a simulator has stopped")
        channels, columns = made
        self.pools[channels].add(columns)

    def _receive(self, receiver: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._ready.put(receiver.recv())
        self._ready.put(None)
