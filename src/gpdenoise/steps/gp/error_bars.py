"""From the last GP stage's variance for each patch to a variance for each pixel.

Overlapping patches share most of their error, so their variances are averaged, not divided by their
number. What the overlap does remove, and what the neighbourhood tells, is learned from held-back
errors: a log-linear model, then a curve that makes ±1.96 std hold 95% of them at every level.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

from gpdenoise.arrays import Array, Floats, Planes
from gpdenoise.parts import part
from gpdenoise.steps import Observed, Step
from gpdenoise.steps.gp.inductive import Inductive, Prediction, role


def evidence(prediction: Prediction) -> Floats:
    """What is known about the error near each patch, as (clue, row, column)."""
    ys = prediction.centres[0]
    variance, contrast, residual = (values.reshape(len(ys), -1) for values in prediction[2:])
    near, far = (max(3, int(pixels / (ys[1] - ys[0])) | 1) for pixels in (9, 33))
    wide_residual = uniform_filter(residual, far)
    sizes = np.log(
        [
            uniform_filter(variance, near),
            uniform_filter(variance, far),
            contrast + np.float32(0.01),
            uniform_filter(np.minimum(contrast, 1), far) + np.float32(0.002),
        ]
    ).clip(max=4)
    # Removing more than the noise's own energy means that signal went with it.
    excess = np.clip([residual, wide_residual], 0.3, 1.4) - 1
    return np.concatenate([sizes, excess, sizes * excess[1], sizes * sizes[3]])


@part("error_bars")
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """Each array has one row for each role."""

    weights: Floats  # of the clues, which sum to a score
    scores: Floats  # increasing
    variances: Floats  # at those scores

    def estimate(
        self, last: Step, noisy: Observed, earlier: Sequence[Planes]
    ) -> tuple[Planes, Planes]:
        """The last step's estimate, and its variance."""
        if not isinstance(last, Inductive):
            raise ValueError("model has error bars, but does not end with an inductive stage")
        predictions = list(last.predict(noisy, earlier))
        variances = [self._variance(p, role(noisy, i)) for i, p in enumerate(predictions)]
        return np.stack([prediction.mean for prediction in predictions]), np.stack(variances)

    def _variance(self, prediction: Prediction, plane_role: int) -> Floats:
        score = np.tensordot(self.weights[plane_role], evidence(prediction), 1)
        variance = np.interp(score, self.scores[plane_role], self.variances[plane_role]).astype(
            np.float32
        )
        (height, width), (ys, xs) = prediction.mean.shape, prediction.centres
        return _stretch(_stretch(variance.T, xs, width).T, ys, height)


def _stretch(values: Floats, centres: Array, side: int) -> Floats:
    """Interpolate from a row for each patch to a row for each pixel."""
    where = np.interp(np.arange(side), centres, np.arange(len(values)))
    above, values = np.minimum(where.astype(int), len(values) - 2), np.ascontiguousarray(values)
    stretched = np.diff(values, axis=0)[above]
    stretched *= (where - above).astype(np.float32)[:, None]
    stretched += values[above]
    return stretched
