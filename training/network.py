"""Train the network. A batch depends only on the seed and the step, so a run can resume."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from gpdenoise.atomic import written_whole
from gpdenoise.engine.threads import run_all
from gpdenoise.fitting.tuning.backprop import LOSS_FLOOR
from gpdenoise.steps.bm3d import NETWORK_PILOT
from training.diet import Diet, RichDiet
from training.muon import Muon
from training.unet import UNet

SIDE = 96
PARTS = 2  # of a step, each on a thread of its own
CROPS = {1: 5, 3: 2}  # in a part, by number of channels
RATE = 0.005
# Muon's weights settle at a gain near 3 √(RATE / DECAY). Above 2, activations blow up with depth.
DECAY = 0.04
_REPORT_EVERY = 500


def _batch(diet: Diet, rng: Generator, channels: int, count: int, side: int) -> list[Tensor]:
    """Noisy crops, their pilots, their noise's grain, and the truth."""
    samples = []
    for _ in range(count):
        noisy, truth = diet.noisy(rng, side, channels)
        samples.append((noisy.planes, NETWORK_PILOT(noisy), noisy.grain, truth))
    return [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]


def _errors(network: UNet, *batches: list[Tensor]) -> Tensor:
    """Each crop's mean squared error, as a share of the noise's variance."""
    device = next(network.parameters()).device
    moved = [[tensor.to(device) for tensor in batch] for batch in batches]
    native = device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    with torch.autocast(device.type, torch.bfloat16, enabled=native):
        embedded = [network.embedded(*inputs) for *inputs, _ in moved]
        outputs = network.trunk(torch.cat(embedded)).split([len(x) for x in embedded])
        errors = [
            (network.corrected(pilot, x) - truth).square().mean((1, 2, 3))
            for x, (_, pilot, _, truth) in zip(outputs, moved, strict=True)
        ]
    return torch.cat(errors)


def _set_gradient(network: UNet, diet: Diet, rng: Generator) -> None:
    weights = list(network.parameters())

    def work(part_rng: Generator) -> tuple[Tensor, ...]:
        errors = _errors(network, *(_batch(diet, part_rng, n, CROPS[n], SIDE) for n in CROPS))
        return torch.autograd.grad((errors + LOSS_FLOOR).log().mean() / PARTS, weights)

    parts = run_all(work, rng.spawn(PARTS), workers=None)
    for index, weight in enumerate(weights):
        weight.grad = sum(part[index] for part in parts)


def _optimisers(network: UNet) -> list[torch.optim.Optimizer]:
    inner = {name: p for name, p in network.named_parameters() if "trunk" in name and p.ndim == 2}
    rest = [p for name, p in network.named_parameters() if name not in inner]
    return [
        Muon(inner.values(), RATE, weight_decay=DECAY),
        torch.optim.AdamW(rest, RATE / 4, betas=(0.9, 0.99), weight_decay=DECAY),
    ]


def train(data: Path, checkpoint: Path, steps: int, seed: int) -> Iterator[str]:
    """Run up to `steps`, from `checkpoint` if it exists, and yield a line at each saving."""
    torch.manual_seed(seed)
    network = UNet().to("cuda" if torch.cuda.is_available() else "cpu")
    optimisers, done = _optimisers(network), 0
    parts = [network, *optimisers]
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu")
        done = saved["step"]
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)

    diet, held_back = RichDiet(data), Diet(data, validation=True)
    validation = [_batch(held_back, np.random.default_rng(0), n, 32, 128) for n in CROPS]
    start = time.monotonic()
    for step in range(done + 1, steps + 1):
        _set_gradient(network, diet, np.random.default_rng([seed, step]))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            share = min(step / 50, 1.0, (1 - (step - 1) / steps) / 0.9)
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * share
            optimiser.step()
            optimiser.zero_grad()

        if step % _REPORT_EVERY == 0 or step == steps:
            with torch.no_grad():
                grey, colour = (-10 * _errors(network, b).log10().mean() for b in validation)
            if not grey > 0:
                raise RuntimeError(f"training has diverged; {checkpoint} holds its last good state")
            with written_whole(checkpoint, overwrite=True) as path:
                torch.save({"step": step, "states": [part.state_dict() for part in parts]}, path)
            seconds = time.monotonic() - start
            yield f"step {step}, {seconds:.0f} s: removes {grey:.3f} dB, in colour {colour:.3f}"
