"""Files that version 0.1.0 saved still open whole, and give what they gave then."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import gpdenoise
from gpdenoise.noise import NoiseModel
from gpdenoise.steps import lines, plugin

SAVED = Path(__file__).with_name("models")
# A tiny one of every part that `fit` adds, or takes over from a built-in base.
FILE = SAVED / "format-2.gpd"
THEN = dict(np.load(SAVED / "format-2.npz"))
SIGMA = 40
TOLERANCE = 1e-3 * SIGMA  # Processors round differently.


@pytest.fixture
def model(monkeypatch):
    blur = {"blur": lambda image, sigma: gaussian_filter(image, 1.0, axes=(0, 1))}
    monkeypatch.setattr(plugin, "registered", blur)
    # The one change that is meant: strokes that chance could explain are no longer put back.
    monkeypatch.setattr(lines, "_BEYOND_CHANCE", 0)
    return gpdenoise.load_model(FILE)


def change(name, now):
    return np.sqrt(np.mean((now - THEN[name]) ** 2))


def change_in_last(steps, tiling):
    now = gpdenoise.denoise(THEN["noisy"][0], SIGMA, model=gpdenoise.Model(steps, tiling))
    return change(f"step {len(steps) - 1}", now)


def test_each_step_gives_what_it_gave(model):
    assert len(model.steps) == sum(name.startswith("step") for name in THEN)
    for count in range(1, len(model.steps) + 1):
        assert change_in_last(model.steps[:count], model.tiling) < TOLERANCE, count


def test_error_bars_are_what_they_were(model):
    assert change("std", gpdenoise.posterior(THEN["noisy"][0], SIGMA, model=model).std) < TOLERANCE


def test_a_stack_comes_out_at_least_as_well_as_it_did(model):
    stack = THEN["noisy"]
    clean = stack - np.random.default_rng(0).normal(0, SIGMA, stack.shape)
    assert_allclose(clean[0], clean[1], atol=TOLERANCE)  # so that is the noise that it was given
    now = gpdenoise.denoise(stack, SIGMA, axes="ZYX", model=model)[0]
    assert np.sqrt(np.mean((now - clean[0]) ** 2)) <= change("stack", clean[0])


@pytest.mark.parametrize(
    ("index", "flipped"),
    [
        (0, lambda step: replace(step, hard=replace(step.hard, cross=False))),
        (1, lambda step: replace(step, keeps_mean=False)),
        (2, lambda step: replace(step, keeps_mean=True)),
        (-1, lambda step: replace(step, keeps_strokes=False)),
    ],
)
def test_the_tolerance_would_show_one_flipped_field(model, index, flipped):
    steps = (*model.steps[:index], flipped(model.steps[index]))
    assert change_in_last(steps, model.tiling) > 3 * TOLERANCE


def test_saving_again_keeps_every_field_and_array(model, tmp_path):
    model.save(tmp_path / "again.gpd")
    with np.load(FILE) as then, np.load(tmp_path / "again.gpd") as now:
        old, new = (json.loads(file["manifest"].tobytes())["model"] for file in (then, now))
        del old["across"]  # the stage for stacks, which now need none
        for name in re.findall(r'"(?:array|bytes)": "(\d+)"', json.dumps(old)):
            assert_array_equal(now[name], then[name], strict=True)
    assert is_within(old, new)


def is_within(old, new):
    """Whether `new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new, strict=True))
    return old == new


@pytest.mark.parametrize(
    ("words", "record"), json.loads((SAVED / "noise.json").read_text("utf-8")).items()
)
def test_noise_of_each_kind_opens_whole(words, record):
    noise = NoiseModel.from_record(record)
    assert (noise.kind, noise.describe()) == (record["kind"], words)
    for name in set(record) - {"kind", "models"}:
        assert_allclose(noise.to_record()[name], record[name], atol=1e-4)
