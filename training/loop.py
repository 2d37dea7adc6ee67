"""Train a network for a set time, on a GPU if there is one."""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gpdenoise.atomic import written_whole
from training.muon import Muon
from training.pool import CHANNELS, Sampler, Supply, stacked
from training.unet import Block

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_RATE = 0.004
# Muon's weights settle at a gain near 3 √(rate / decay). Above 2, activations blow up with depth.
_DECAY = 0.03
_WARM_UP, _AVERAGED = 100, 300  # steps
_CROPS = {"cpu": 4, "cuda": 24}  # in a step, for each number of channels
_VALIDATION_CROPS = 64
_FIRST_SAMPLES = 400
_USES = {"cpu": 8, "cuda": 3}  # of a sample, at least: simulators must leave time for learning
_REPORTS = 12

# From a batch for each number of channels: the loss, and then the decibels removed from each batch.
Loss = Callable[[nn.Module, list[list[Tensor]]], tuple[Tensor, ...]]


class Course(NamedTuple):
    sampler: Callable[[Path, bool], Sampler]  # from the photos, and whether it is for validation
    side: int  # of the crops that a network sees
    loss: Loss
    network: Callable[[], nn.Module]


def trained(network: nn.Module, checkpoint: Path) -> nn.Module:
    network.load_state_dict(torch.load(checkpoint, map_location="cpu"))
    return network.eval()


def mixed_precision() -> torch.autocast:
    native = DEVICE == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(DEVICE, torch.bfloat16, enabled=native, cache_enabled=False)


class Learner:
    """A network, its optimisers, and a running average of its weights."""

    def __init__(self, network: nn.Module, loss: Loss, batches: list[list[Tensor]]) -> None:
        self._network, self._loss = network.to(DEVICE).train(), loss
        self.average, self.steps = deepcopy(network).eval(), 0
        self._batches = [[tensor.contiguous() for tensor in batch] for batch in batches]
        self._rates = torch.zeros(2, device=DEVICE)
        weights = dict(network.named_parameters())
        inner = [weights.pop(n) for n, x in list(weights.items()) if "trunk" in n and x.ndim == 2]
        self._muon = Muon(inner, self._rates[0], _DECAY)
        self._adam = torch.optim.AdamW(
            weights.values(),
            self._rates[1],
            (0.9, 0.99),
            weight_decay=_DECAY,
            fused=True,
            capturable=DEVICE == "cuda",
        )
        self._shares = torch.tensor([1, 0.25], device=DEVICE)
        self._run = self._recorded() if DEVICE == "cuda" else self._step

    def learn(self, batches: list[list[Tensor]], share: float) -> None:
        """One step, at this share of the full rate."""
        self.steps += 1
        for kept, batch in zip(self._batches, batches, strict=True):
            torch._foreach_copy_(kept, batch)
        torch.mul(self._shares, _RATE * min(share, self.steps / _WARM_UP), out=self._rates)
        self._run()

    def _step(self) -> None:
        self._network.zero_grad()
        self._loss(self._network, self._batches)[0].backward()
        weights = list(self._network.parameters())
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        for weight in weights:
            weight.grad.nan_to_num_(0, 0, 0)  # one wild crop must not end the run
        self._muon.step()
        self._adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.average.parameters()), weights, 1 / _AVERAGED)

    def _recorded(self) -> Callable[[], None]:
        """The step as a CUDA graph: launching its kernels one by one takes longer than they do."""
        for module in self._network.modules():
            if isinstance(module, Block):
                module.compile(dynamic=False)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                self._step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            self._step()
        return graph.replay


def train(
    course: Course, data: Path, checkpoint: Path, minutes: float, processes: int, seed: int
) -> Iterator[str]:
    """Start from the weights in `checkpoint`, if any, and save there. Yields a line each time."""
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    end = time.monotonic() + 60 * minutes
    supply = Supply(partial(course.sampler, data, False), seed, processes, DEVICE)
    held_back, rng = course.sampler(data, True), np.random.default_rng(0)
    validation = [
        [torch.from_numpy(x).to(DEVICE) for x in stacked(held_back, rng, n, _VALIDATION_CROPS)]
        for n in CHANNELS
    ]

    def batches() -> list[list[Tensor]]:
        return [pool.batch(rng, _CROPS[DEVICE], course.side) for pool in supply.pools.values()]

    supply.restock(_FIRST_SAMPLES, _FIRST_SAMPLES)
    network = trained(course.network(), checkpoint) if checkpoint.exists() else course.network()
    learner = Learner(network, course.loss, batches())
    start = time.monotonic()
    for until in np.linspace(start, end, _REPORTS + 1)[1:]:
        while (now := time.monotonic()) < until:
            supply.restock(0, _FIRST_SAMPLES + _CROPS[DEVICE] * learner.steps // _USES[DEVICE])
            learner.learn(batches(), min((end - now) / (end - start) / 0.85, 1))
        with torch.no_grad():
            _, grey, colour = course.loss(learner.average, validation)
        with written_whole(checkpoint, overwrite=True) as path:
            torch.save(learner.average.state_dict(), path)
        removed = f"removes {grey:.3f} dB, in colour {colour:.3f}"
        yield f"step {learner.steps}, {now - start:.0f} s: {removed}"
