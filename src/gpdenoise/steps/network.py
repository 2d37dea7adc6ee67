"""A small network that corrects the estimate before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpdenoise.arrays import Floats, Planes
from gpdenoise.networks.runner import runner
from gpdenoise.parts import part
from gpdenoise.steps import Observed


def feed(noisy: Planes, pilot: Planes, grain: Floats) -> dict[str, Floats]:
    inputs = {"noisy": noisy, "pilot": pilot, "grain": grain}
    return {name: np.ascontiguousarray(values)[None] for name, values in inputs.items()}


@part("network")
@dataclass(frozen=True)
class Network:
    """Each `view`, from 0 to 7, shows the network the tile turned or mirrored another way."""

    grey: bytes
    colour: bytes
    pilot: int = -1  # which earlier estimate it corrects
    view: int = 0
    keeps_mean: bool = False  # of each plane, even under white noise

    def __post_init__(self) -> None:
        # "location" is the key by which an ONNX tensor points at another file.
        if b"location" in self.grey or b"location" in self.colour:
            raise ValueError("a network must hold its own weights")

    def __call__(self, noisy: Observed, earlier: Sequence[Planes]) -> Planes:
        turns, mirror = self.view % 4, -1 if self.view >= 4 else 1
        seen, pilot = (
            np.rot90(planes[:, ::mirror], turns, (1, 2))
            for planes in (noisy.planes, earlier[self.pilot])
        )
        graph = self.grey if len(noisy.planes) == 1 else self.colour
        (estimate,) = runner(graph)(feed(seen, pilot, noisy.grain))
        estimate = np.ascontiguousarray(np.rot90(estimate[0], -turns, (1, 2))[:, ::mirror])
        if self.keeps_mean or noisy.grain.any():
            # A bias too small for the training loss would shift the hue. Coarse noise hides more.
            estimate += (noisy.planes - estimate).mean((1, 2), keepdims=True)
        return estimate
