"""Write a trained blind network into the package."""

from pathlib import Path

import numpy as np
import torch

from gpdenoise.noise import blind
from training.blind.diet import BlindDiet
from training.blind.net import BlindNet
from training.export import CALIBRATION_CROPS, in_integers, traced
from training.loop import trained


def export(data: Path, checkpoint: Path) -> None:
    network = trained(BlindNet(), checkpoint)
    diet, graphs = BlindDiet(data), {}
    for planes, name in blind.GRAPHS.items():
        model = traced(network, {"noisy": torch.zeros(1, planes, 64, 64)}, ["removed", "variances"])
        rng = np.random.default_rng(0)
        feeds = ({"noisy": diet.pair(rng, 112, planes)[1:]} for _ in range(CALIBRATION_CROPS))
        graphs[name] = np.frombuffer(in_integers(model, feeds), np.uint8)
    np.savez_compressed(blind.WEIGHTS, allow_pickle=False, **graphs)
