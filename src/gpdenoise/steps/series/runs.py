"""The GP across a few frames at a time, for a scene that changes smoothly in place: a volume.

The principal components of such a run are close to cosines, so those serve.
"""

import numpy as np

from gpdenoise.steps import Observed
from gpdenoise.steps.series.frames import Denoiser, Moments, component, cosines, mixed, recombined

LENGTH, _STEP = 6, 3
_ERROR_LEFT = 0.75  # of the variance, once overlapping runs are averaged


def estimate(series: Observed, denoise: Denoiser) -> Moments:
    count = len(series.planes)
    ends = {(max(i, 0), min(i + LENGTH, count)) for i in range(_STEP - LENGTH, count, _STEP)}
    sums, weights = None, np.zeros(count, np.float32)
    for number, (start, stop) in enumerate(sorted(end for end in ends if end[1] - end[0] > 1)):
        # Each run is seen in another mirror, so that their errors differ more.
        mirrored = np.s_[..., :: (-1) ** number, :: (-1) ** (number // 2)]
        transform = cosines(stop - start)
        noisy = mixed(transform, series.planes[start:stop])[mirrored]
        images = [denoise(component(series, *c)) for c in zip(noisy, transform.sum(1), strict=True)]
        made = recombined(transform.T, np.stack(images, axis=1))[mirrored]
        if sums is None:
            sums = np.zeros((len(made), *series.planes.shape), np.float32)
        taper = np.sin(
            np.pi * (np.arange(stop - start, dtype=np.float32) + 1.5) / (stop - start + 2)
        )
        sums[:, start:stop] += made * taper[:, None, None, None]
        weights[start:stop] += taper
    assert sums is not None
    sums[1:] *= _ERROR_LEFT
    return sums / weights[:, None, None, None]
