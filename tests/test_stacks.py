"""What frames gain from each other, and what must survive it."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage import data

import gpdenoise
from benchmarks import simulated
from gpdenoise import denoise, posterior
from gpdenoise.api import checks
from gpdenoise.api.denoising import with_film_axis
from gpdenoise.engine import grid, regions, threads
from gpdenoise.engine.axes import Axes
from gpdenoise.engine.jobs import rounds
from gpdenoise.engine.tiling import Tiling
from gpdenoise.steps.series import neighbours, pooling, traces
from gpdenoise.steps.series.spans import spans

SCENE, SIGMA = data.camera()[80:240, 160:320].astype(np.float64), 25
FILM = np.array([ndimage.shift(SCENE, (0.9 * t, 1.2 * t))[32:128, 32:128] for t in range(16)])
CALCIUM = simulated.calcium_film(100, 64)
UNRELATED = data.camera()[100:292, 100:388].reshape(2, 96, 3, 96).swapaxes(1, 2).reshape(6, 96, 96)
VOLUME = 60 * np.tanh(2 * simulated.smooth_field(np.random.default_rng(0), (16, 48, 48), 3))
SCAN = simulated.diffusion_scan(20, (6, 48, 48))
SCENES = {"moving": FILM, "steady": CALCIUM, "volume": VOLUME, "diffusion": SCAN.scan}


def with_noise(clean, sigma=SIGMA, seed=0):
    return np.random.default_rng(seed).normal(clean, sigma)


def solve(noisy, across="auto", model="balanced", function=denoise):
    axes = "TZYX" if noisy.ndim == 4 else "TYX"
    return function(noisy, SIGMA, axes=axes, across=across, model=model, workers=1)


def gain(clean, noisy, model="balanced"):
    alone, together = (np.mean((solve(noisy, a, model) - clean) ** 2) for a in (None, "auto"))
    return 10 * np.log10(alone / together)


def test_accumulating_matches_the_definition():
    rng = np.random.default_rng(0)
    own = rng.standard_normal((2, 30, 64), np.float32)
    theirs = own + rng.standard_normal(own.shape, np.float32) * rng.random((30, 1), np.float32)
    weights, sums = np.full(30, 0.9, np.float32), own.copy()
    neighbours._accumulate(
        own, theirs, np.float32(0.2), np.float32([3, 1, 0.1, 0.5]), weights, sums
    )
    noisy_apart, apart = np.square(theirs + 0.2 - own).mean(2)
    peaks = np.mean((theirs + 0.2 - own)[1] ** 4, axis=1)
    expected = np.minimum(0.9, np.exp(0.1 - 3 * apart - (noisy_apart - 2) - 0.5 * peaks))
    assert_allclose(weights, expected, rtol=1e-4)
    assert_allclose(sums, own + (theirs + 0.2) * expected[:, None], atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 3, 5), (4, 7, 9)])
def test_pooling_matches_the_definition(shape):
    rng = np.random.default_rng(0)
    noisy, guides = rng.random((2, *shape), np.float32), rng.random((3, *shape), np.float32)
    places = np.indices(shape).reshape(3, -1)
    steps, flat = places[:, :, None] - places[:, None], guides.reshape(3, -1)
    weights = np.maximum(1 - np.square(flat[:, :, None] - flat[:, None]).sum(0), 0) ** 4
    weights *= (steps[0] != 0) & (np.square(steps).sum(0) <= 6)
    sums, totals = pooling.pooled(noisy, guides, 2)
    assert_allclose(totals.ravel(), weights.sum(0), atol=1e-5)
    assert_allclose(sums.reshape(2, -1), noisy.reshape(2, -1) @ weights, atol=1e-5)


@pytest.mark.parametrize("fades", [True, False])
def test_spans_cover_an_axis_once_and_meet_only_their_neighbours(fades):
    for length in range(2, 200):
        made, total = spans(length, 24, 8, fades=fades), np.zeros(length)
        for span in made:
            total[span.where] += span.weights
        assert_allclose(total, 1, atol=1e-6)
        assert max(len(span.indices) for span in made) <= 24
        assert all(a.indices.stop <= b.indices.start for a, b in zip(made, made[2:], strict=False))


def test_a_trace_loses_its_noise_whatever_its_shape():
    rng = np.random.default_rng(0)
    step = np.where(np.arange(200) < 77, 0, 10.0)[:, None].repeat(20, 1)
    assert np.std(traces.shrunk(rng.normal(step)) - step) < 0.4
    rough = rng.normal(0, 3, (200, 20))
    assert np.std(traces.shrunk(rng.normal(rough)) - rough) < 1


@pytest.mark.parametrize(
    ("across", "letters", "shape", "used"),
    [
        ("auto", "TCZYX", (9, 3, 9, 9, 9), "TZ"),
        ("auto", "XYZC", (9, 9, 9, 8), "CZ"),
        ("auto", "TCYX", (9, 30, 9, 9), "CT"),
        ("auto", "TZYX", (1, 9, 9, 9), "Z"),
        ("auto", "ICYX", (9, 7, 9, 9), ""),
        ("ZT", "ZTYX", (9, 9, 9, 9), "TZ"),
        ("Z", "TYX", (9, 9, 9), ""),
        ("C", "CTYX", (3, 9, 9, 9), "C"),
    ],
)
def test_the_axes_that_help(across, letters, shape, used):
    assert checks.as_across(across, Axes(letters, shape)) == used


@pytest.mark.parametrize(
    ("name", "model", "least"),
    [
        ("moving", "fast", 2.5),
        ("moving", "balanced", 2.5),
        ("steady", "balanced", 7),
        ("volume", "balanced", 2),
        ("diffusion", "balanced", 4),
    ],
)
def test_frames_help_each_other(name, model, least):
    assert gain(SCENES[name], with_noise(SCENES[name]), model) > least


def test_a_slow_drift_is_followed():
    film = np.array([ndimage.shift(SCENE, (0.3 * t, 0.4 * t))[32:96, 32:96] for t in range(8)])
    assert gain(film, with_noise(film), "fast") > 2.5


@pytest.mark.parametrize("name", SCENES)
def test_error_bars_hold_the_truth(name):
    clean = SCENES[name]
    result = solve(with_noise(clean), function=posterior)
    assert 0.92 < np.mean((np.abs(result.mean - clean) < 1.96 * result.std)[clean != 0]) < 0.98


def test_each_plane_keeps_its_mean_through_flicker():
    for film in (FILM, CALCIUM[:16]):
        noisy = with_noise(film + 12 * (np.arange(16) % 3)[:, None, None])
        assert_allclose(solve(noisy).mean((1, 2)), noisy.mean((1, 2)), atol=0.5)


@pytest.mark.parametrize("film", [FILM[:9], CALCIUM, CALCIUM[:9], VOLUME], ids=len)
def test_a_flash_keeps_its_height_and_its_frame(film):
    frame, noisy = len(film) // 2, with_noise(film)
    spots = [np.s_[y : y + 6, x : x + 6] for y, x in ((5, 7), (8, 33), (30, 21), (37, 38))]
    for spot in spots:
        noisy[:, *spot] -= (noisy - film)[:, *spot].mean((1, 2), keepdims=True)  # by chance
        noisy[frame][spot] += 4 * SIGMA
    added = solve(noisy) - film
    before, own, after = np.mean(
        [added[frame - 1 : frame + 2, *spot].mean((1, 2)) / (4 * SIGMA) for spot in spots], axis=0
    )
    assert 0.85 < own < 1.1
    assert max(abs(before), abs(after)) < 0.05


@pytest.mark.parametrize(("height", "allowed"), [(2, 0.1), (1, 0.2)])
def test_a_single_transient_keeps_its_peak_and_its_onset(height, allowed):
    places, onsets = [(12, 12), (12, 50), (32, 32), (50, 14), (52, 52)], [15, 30, 41, 58, 77]
    cells = [height * SIGMA * simulated.cell(64, *place, 4) for place in places]
    since = np.arange(100)[:, None] - onsets
    fired = CALCIUM + np.tensordot((since >= 0) * np.exp(-np.abs(since) / 8), cells, 1)
    found = []
    for seed in (0, 1):
        added = solve(with_noise(fired, seed=seed)) - CALCIUM
        for cell, onset in zip(cells, onsets, strict=True):
            inside = cell > cell.max() / 2
            found.append(added[onset - 2 : onset + 1, inside].mean(1) / cell[inside].mean())
    *before, peak = np.mean(found, axis=0)
    assert peak == pytest.approx(1, abs=allowed)
    assert np.abs(before).max() < 0.15


def test_a_still_scene_gets_no_transients():
    still = np.repeat(CALCIUM[:1], 100, axis=0)
    result = solve(with_noise(still))
    assert np.abs(result - result.mean(0)).max() < 0.5 * SIGMA


def test_neighbouring_cells_stay_independent():
    rng = np.random.default_rng(1)
    cells = np.array([simulated.cell(64, 32, x, 4) for x in (27, 36)])
    true = 40 * np.array([simulated.transients(rng, 150, 0.05) for _ in cells])
    true[1] -= np.polyval(np.polyfit(*true, 1), true[0])  # leaves no chance correlation
    result = solve(with_noise(SCENE[:64, :64] + np.tensordot(true.T, cells, 1)))
    assert abs(np.corrcoef([result[:, cell > 0.7].mean(1) for cell in cells])[0, 1]) < 0.1


def test_an_activation_keeps_its_size_and_its_place():
    scan = 1000 + 4 * VOLUME[:5]
    active = np.zeros(scan.shape, bool)
    active[1:4, 20:26, 20:26] = True
    is_on = np.arange(60) // 10 % 2 == 1
    result = solve(with_noise(scan * (1 + 0.02 * is_on[:, None, None, None] * active)))
    change = (result[is_on].mean(0) - result[~is_on].mean(0)) / scan
    assert change[active].mean() == pytest.approx(0.02, rel=0.15)
    assert abs(change[ndimage.binary_dilation(active) & ~active].mean()) < 0.002


def test_there_is_no_jump_between_spans(monkeypatch):
    monkeypatch.setattr(grid, "SPAN", (64, 16))
    still = np.repeat(SCENE[None, :48, :48], 160, axis=0)
    result = solve(with_noise(still), model="fast")
    assert np.diff(result, axis=0).std((1, 2)).max() < 0.15 * np.std(result - still)


@pytest.mark.parametrize("model", ["fast", "balanced"])
def test_unrelated_planes_lose_nothing(model):
    assert gain(UNRELATED, with_noise(UNRELATED), model) > -0.02


def test_duplicated_planes_lose_nothing():
    noisy = with_noise(FILM[:1]).repeat(5, axis=0)
    assert_allclose(solve(noisy), solve(noisy, None), atol=1e-3)


def test_interpolated_planes_lose_nothing():
    clean, noisy = (ndimage.zoom(v, (2, 1, 1), order=1) for v in (VOLUME, with_noise(VOLUME)))
    assert gain(clean, noisy) > -0.02


def test_blank_frames_and_holes_come_back_as_they_were():
    noisy = with_noise(CALCIUM[:20, :30, :37])
    noisy[:, 4, 4], noisy[7, :9, 20:], noisy[3], noisy[5] = np.inf, np.nan, 0, np.nan
    result, is_kept = solve(noisy), ~np.isfinite(noisy) | (noisy == 0)
    assert_array_equal(result[is_kept], noisy[is_kept])
    assert np.std((result - CALCIUM[:20, :30, :37])[~is_kept]) < 0.2 * SIGMA


def test_a_colour_film_gains_too():
    clean = np.repeat(data.astronaut()[None, 100:148, 200:248].astype(float), 12, axis=0)
    noisy = with_noise(clean)
    alone, together = (denoise(noisy, SIGMA, axes=axes) - clean for axes in ("IYXS", "TYXS"))
    assert together.std() < 0.6 * alone.std()


def test_a_spectrum_gains_with_nothing_given():
    spectra = np.exp(-np.square(np.linspace(-2, 2, 24)[:, None] - [-1, 0, 1]))
    clean = np.tensordot(data.astronaut()[100:148, 200:248], spectra, (2, 1))
    noisy = with_noise(clean, np.linspace(20, 40, 24))
    alone, together = (denoise(noisy, axes="YXC", across=a) - clean for a in (None, "auto"))
    assert together.std() < 0.7 * alone.std()


def test_a_model_sees_the_mean_of_the_frames_in_its_own_units():
    seen = []

    def spy(noisy, earlier):
        seen.append(((noisy.planes + noisy.level) * noisy.sigma, noisy.sigma))
        return noisy.planes

    noisy = with_noise(np.repeat(SCENE[None, :48, :48], 9, axis=0))
    solve(noisy, model=replace(gpdenoise.load_model("fast"), steps=(spy,)))
    assert_allclose(seen[0][0][0], noisy.mean(0), atol=0.01)
    assert seen[0][1] == pytest.approx(SIGMA / 3)


def test_unnamed_pages_are_a_film_only_if_they_show_one_scene():
    assert with_film_axis(with_noise(FILM), "IYX") == "TYX"
    assert with_film_axis(with_noise(CALCIUM, 10), "IYX") == "TYX"
    assert with_film_axis(with_noise(UNRELATED), "IYX") == "IYX"
    assert with_film_axis(with_noise(FILM[:3], [[[5]], [[10]], [[20]]]), "IYX") == "IYX"
    assert with_film_axis(with_noise(0 * FILM), "IYX") == "IYX"


def test_a_long_job_reports_its_progress_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(threads, "REPORT_EVERY", 0.001)
    shown, calls = threading.Event(), []

    def slow(noisy, earlier):
        calls.append(shown.wait(30))
        time.sleep(0.05)
        return noisy.planes

    def cancel(done, total):
        if done:
            assert done < total
            shown.set()
            raise KeyboardInterrupt

    model = replace(gpdenoise.load_model("fast"), steps=(slow,))
    with pytest.raises(KeyboardInterrupt):
        denoise(with_noise(FILM), SIGMA, axes="TYX", model=model, progress=cancel)
    assert all(calls)
    assert len(calls) < len(FILM)


@pytest.mark.parametrize("tiling", [Tiling(), Tiling(768, 32, 16)])
@pytest.mark.parametrize(
    ("letters", "shape", "across"),
    [
        ("TYX", (10_000, 512, 512), "T"),
        ("TYXS", (10_000, 1080, 1920, 3), "T"),
        ("ZYX", (900, 2048, 2048), "Z"),
        ("TZYX", (1000, 90, 512, 512), "TZ"),
    ],
)
def test_jobs_and_blocks_do_not_grow_with_the_series(letters, shape, across, tiling):
    cut = grid.Grid(Axes(letters, shape), tiling, across)
    block = regions.region_at(cut.cuts(0), [1 if n > 3 else 0 for n in shape])
    job = rounds(cut, block)[0][0]
    assert len(job.weights) * regions.size(job.tile.window) * cut.axes.colours < 1.1 * 2**24
    assert regions.size(cut.window(block)) < 3e8


@pytest.mark.parametrize("kind", ["noise", "constant", "missing", "sparse"])
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("TYX", (2, 1, 3)),
        ("TYX", (40, 1, 30)),
        ("TYX", (7, 17, 16)),
        ("ZYXS", (6, 20, 33, 4)),
        ("TZYX", (7, 2, 18, 18)),
        ("YXCT", (17, 17, 8, 6)),
    ],
)
def test_any_series_comes_back_whole(axes, shape, kind):
    rng = np.random.default_rng(0)
    series = {
        "noise": rng.normal(100, 10, shape),
        "constant": np.full(shape, 7.0),
        "missing": np.where(rng.random(shape) < 0.3, np.nan, rng.normal(100, 10, shape)),
        "sparse": rng.poisson(0.02, shape).astype(float),
    }[kind]
    result = posterior(series, axes=axes, model="fast")
    assert_array_equal(np.isnan(result.mean), np.isnan(series))
    assert_array_equal(np.isnan(result.std)[..., 0], np.isnan(series)[..., 0])
    assert np.nanstd(result.mean) <= 1.01 * np.nanstd(series)


def test_units_do_not_matter():
    noisy = with_noise(CALCIUM[:20], np.linspace(15, 35, 64))
    plain, scaled = (denoise(x, axes="TYX", model="fast") for x in (noisy, 1e-4 * noisy + 3))
    assert np.std((scaled - 3) * 1e4 - plain) < 0.05 * SIGMA
