"""Write a trained blind network into the package."""

from pathlib import Path

import numpy as np
import torch

from gpdenoise.noise import blind
from training.blind.net import BlindNet
from training.export import traced
from training.loop import trained


def export(checkpoint: Path) -> None:
    network = trained(BlindNet(), checkpoint)
    graphs = {}
    for planes, name in blind.GRAPHS.items():
        graph = traced(network, {"noisy": torch.zeros(1, planes, 64, 64)}, ["removed", "variances"])
        graphs[name] = np.frombuffer(graph, np.uint8)
    np.savez_compressed(blind.WEIGHTS, allow_pickle=False, **graphs)
