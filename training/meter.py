"""Train the noise meter on clean photos, simulated cameras and other simulated noise."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import convolve, gaussian_filter
from torch import Tensor
from torch.nn import functional as F

from gpdenoise.arrays import Array
from gpdenoise.fitting.synthetic import log_uniform
from gpdenoise.noise import blocks, meter, spectrum
from training.camera import photograph, saved
from training.diet import GREY, Diet, noise_amplitudes

PICTURE, STEADY, CAMERA = range(len(meter.SOURCES))
_BLOCKS, _BATCH, _WIDTH = 256, 48, 48


def _steady_noise(scene: Array, rng: Generator) -> Array:
    """Gaussian and blurred, perhaps shared between channels, and perhaps varying with the level."""
    noise = rng.standard_normal(scene.shape)
    if rng.random() < 0.5:
        taps = np.array([1, rng.uniform(1, 6), rng.integers(2)])
        noise = convolve(noise, np.outer(taps, taps)[None])
    else:
        noise = gaussian_filter(noise, rng.uniform(0.45, 1.6), axes=(1, 2))
    noise += rng.choice([0, 0, 1, 3]) * noise.mean(0)
    noise /= noise.std()
    noise += rng.choice([0, 0, 0.1, 0.3]) * rng.standard_normal(scene.shape)
    return noise * log_uniform(rng, 4, 35) * np.exp(rng.choice([-1, 0, 0, 1]) * (scene / 255 - 0.5))


def example(diet: Diet, rng: Generator) -> tuple[int, Array, Array]:
    """The source of a picture's grain, and the picture without noise and with it."""
    case = rng.choice(6, p=[0.42, 0.05, 0.14, 0.2, 0.14, 0.05])
    enlarged = case in (0, 5) or (case != 3 and rng.random() < 0.2)
    zoom = rng.uniform(1, 3) if enlarged else 1
    scene = diet.scene(rng, int(rng.choice([96, 160, 192, 256])), zoom)
    white = rng.standard_normal(scene.shape) * (scene / 128 + 0.1) ** rng.choice([0, 0, 0.5])
    match case:
        case 0:
            return CAMERA, *photograph(scene, rng)
        case 1:
            return CAMERA, scene, saved(scene + white * log_uniform(rng, 6, 40), rng, always=True)
        case 2:
            return STEADY, scene, scene + _steady_noise(scene, rng)
        case 3:
            return PICTURE, scene, saved(scene, rng) if rng.random() < 0.15 else scene
        case 4:
            return PICTURE, scene, scene + white * log_uniform(rng, 1, 30)
    clean = photograph(scene, rng)[0]
    return CAMERA, clean, saved(clean, rng)


def _examples(diet: Diet, count: int, rng: Generator) -> list[Tensor]:
    """Each picture in colour and in grey: statistics, source, and relative log amplitudes."""
    rows = []
    for _ in range(count):
        source, *colour = example(diet, rng)
        grey = (np.tensordot(GREY, picture, 1).round() for picture in colour)
        for clean, noisy in (colour, grey)[: rng.integers(1, 3)]:
            sampled = blocks.sample(noisy, spectrum.SIZE)
            if sampled and sampled.level.shape[1] >= 16:
                statistics, scale = meter.block_statistics(sampled.in_planes())
                chosen = np.resize(rng.permutation(len(statistics)), _BLOCKS)
                amplitudes = np.full((3, 4), np.nan, np.float32)
                if source == CAMERA:
                    amplitudes[: len(noisy)] = noise_amplitudes(clean, noisy) - np.log(scale)
                rows.append((statistics[chosen], source, amplitudes.ravel()))
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _losses(weights: dict[str, Tensor], batch: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """The cross-entropy, the log amplitudes' error, and the share of right sources."""
    statistics, sources, amplitudes = batch
    log_odds, found = meter.network(weights, statistics, torch).tensor_split(
        [len(meter.SOURCES)], 1
    )
    known = amplitudes.isfinite()
    right = (log_odds.argmax(1) == sources).float().mean()
    errors = found[known] - amplitudes[known]
    # Noise that is understated stays in the picture, which costs more than overstating it does.
    return F.cross_entropy(log_odds, sources), (errors.abs() - 0.4 * errors).mean(), right


def fit(training: list[Tensor], steps: int) -> dict[str, Tensor]:
    inner = ("first pool", "second", "context", "second pool", "hidden")
    shapes = {
        "first": (training[0].shape[-1], _WIDTH),
        **dict.fromkeys(inner, (_WIDTH, _WIDTH)),
        "output": (_WIDTH, len(meter.SOURCES) + training[2].shape[-1]),
    }
    weights = {
        name: (torch.randn(1 + inputs, outputs) / inputs**0.5).requires_grad_()
        for name, (inputs, outputs) in shapes.items()
    }
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, steps, pct_start=0.1)
    for _ in range(steps):
        statistics, *targets = training
        chosen = torch.randint(len(statistics), (_BATCH,))
        seen = statistics[chosen[:, None], torch.randperm(_BLOCKS)[: _BLOCKS // 2]]
        # The simulation is not the world, so no statistic is to be trusted to the last digit.
        seen = seen + 0.04 * torch.randn(_BATCH, 1, seen.shape[-1])
        entropy, error, _ = _losses(weights, [seen, *(column[chosen] for column in targets)])
        (entropy + 3 * error).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return {name: values.detach() for name, values in weights.items()}


def train(data: Path, seed: int, count: int = 6000, steps: int = 6000) -> str:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    weights = fit(_examples(Diet(data), count, rng), steps)
    _, error, right = _losses(weights, _examples(Diet(data, validation=True), count // 15, rng))
    np.savez(meter.WEIGHTS, **{name: values.numpy() for name, values in weights.items()})
    return f"On held-back photos: {right:.1%} of sources right, log amplitude error {error:.2f}"
