"""Train CAREamics's Noise2Void for a set processor time. It runs in its own environment."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
from careamics import CAREamist
from careamics.config import create_advanced_n2v_config
from lightning.pytorch.callbacks import Callback


class Deadline(Callback):
    def __init__(self, seconds: float) -> None:
        self._end = time.process_time() + seconds

    def on_train_batch_end(self, trainer, *_) -> None:
        trainer.should_stop |= time.process_time() > self._end


def denoised(examples: list, noisy: list, seconds: float, upright: bool, folder: Path) -> list:
    """With the package's own network and rates. What is `upright` is not mirrored or turned."""
    config = create_advanced_n2v_config(
        "peer",
        "array",
        "YX",
        patch_size=(64, 64),
        batch_size=16,
        num_epochs=10_000,
        num_steps=100,
        augmentations=[] if upright else None,
        num_workers=0,
        seed=1,
    )
    peer = CAREamist(
        config, work_dir=folder, callbacks=[Deadline(seconds)], enable_progress_bar=False
    )
    peer.train(train_data=[np.float32(image) for image in examples])
    results = []
    for image in noisy:
        padded = np.pad(np.float32(image), [(0, -side % 8) for side in image.shape], "reflect")
        (result,), _ = peer.predict(padded)
        results.append(result.squeeze()[: image.shape[0], : image.shape[1]])
    return results


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    job = pickle.loads(exchange.read_bytes())
    exchange.write_bytes(pickle.dumps(denoised(*job, exchange.parent)))
