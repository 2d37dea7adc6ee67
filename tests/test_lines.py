"""Finding faint strokes in noise."""

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from gpdenoise.steps.guard import _line_clues
from gpdenoise.steps.lines import Strokes


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def line(shape, degrees):
    y, x = np.indices(shape) - (shape[0] / 2 + 1.5)
    return np.abs(y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees))) < 1


@pytest.mark.parametrize("degrees", [0, 30, 45, 100, 160])
def test_the_guard_sees_a_faint_line_at_any_angle(degrees):
    marked = noise(64, 70) + np.float32(1.5) * line((64, 70), degrees)
    (_, without), (_, seen) = _line_clues(noise(64, 70)), _line_clues(marked)
    assert seen.shape == (16, 18)
    assert seen[8, 8] > without.max()


@pytest.mark.parametrize("depth", [-1, 1])
@pytest.mark.parametrize("degrees", [0, 13, 45, 100, 160])
def test_a_stroke_as_faint_as_the_noise_is_mostly_restored(degrees, depth):
    stroke = line((96, 96), degrees)
    removed = noise(96, 96) + np.float32(depth) * stroke
    found = Strokes(removed).part_of(removed)
    assert 0.5 < found[stroke].mean() / depth < 1.1
    assert np.sum((found - depth * stroke) ** 2) < 0.8 * stroke.sum()
    assert np.std(found[~binary_dilation(stroke, iterations=4)]) < 0.03


@pytest.mark.parametrize("stripes", [0, 1])
def test_noise_gives_almost_nothing_even_if_it_is_striped(stripes):
    removed = noise(200, 200) + stripes * noise(200, 1)
    assert np.std(Strokes(removed).part_of(removed)) < 0.03 + 0.1 * stripes


def test_noise_draws_no_line():
    removed = noise(600, 600)
    assert np.abs(Strokes(removed).part_of(removed)).max() < 0.1


def test_a_spot_sends_out_no_rays():
    radius = np.hypot(*np.indices((96, 96)) - 48)
    removed = noise(96, 96) + np.float32(4) * (radius < 4)
    assert np.abs(Strokes(removed).part_of(removed)[radius > 14]).max() < 0.2
