"""What users of other denoisers have reported."""

import gc
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from threadpoolctl import threadpool_info

import gpdenoise
from gpdenoise import denoise, posterior
from gpdenoise.engine import threads
from gpdenoise.engine.tiling import Tiling

CLEAN = data.astronaut()[60:140, 180:276].astype(np.float64)
NOISY = np.random.default_rng(0).normal(CLEAN, 20)
GREY = NOISY[..., 1]
each_model = pytest.mark.parametrize("model", ["fast", "balanced", "best"])
fast = partial(denoise, model="fast")


def rms(error):
    return np.sqrt(np.mean(np.square(error)))


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i4", "u8", "f2", ">f4", "f4", ">f8"])
def test_any_type_gives_what_a_float_copy_gives(dtype):
    image = GREY.clip(0, 255).round().astype(dtype)
    result = fast(image)
    assert result.dtype == (np.float64 if dtype in ("i4", "u8", ">f8") else np.float32)
    assert_allclose(result, fast(image.astype(np.float64)), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8"])
@pytest.mark.parametrize("sigma", [10, None])
def test_large_integers_are_denoised_as_well_as_small_ones(dtype, sigma):
    clean = CLEAN[..., 1]
    image = np.random.default_rng(0).normal(clean, 10).round().astype("i8")
    small = rms(fast(image.astype(np.float64), sigma) - clean)
    large = rms(fast((image + 2 * 10**9).astype(dtype), sigma) - 2e9 - clean)
    assert large < 1.01 * small < 7


@pytest.mark.parametrize(
    "layout", [np.asfortranarray, lambda x: x[::-1].copy()[::-1], lambda x: x.repeat(2, 1)[:, ::2]]
)
def test_any_read_only_layout_gives_the_same_bits(layout):
    image = layout(NOISY)
    image.flags.writeable = False
    assert_array_equal(fast(image), fast(NOISY))


@each_model
@pytest.mark.parametrize(("a", "b"), [(1e-9, 0), (1e9, 0), (1, -500), (0.37, 1e9)])
def test_scale_and_offset_do_not_matter(model, a, b):
    moved = denoise(a * NOISY + b, a * 20, model=model)
    assert rms((moved - b) / a - denoise(NOISY, 20, model=model)) < 0.01 * 20


@each_model
def test_missing_pixels_come_back_and_their_neighbours_are_denoised(model):
    image = GREY.copy()
    image[10, 10], image[20, 70], image[40:60, 30:50] = np.inf, -np.inf, np.nan
    known, near = np.isfinite(image), np.zeros(image.shape, bool)
    near[37:63, 27:53] = True
    result = posterior(image, 20, model=model)
    assert_array_equal(result.mean[~known], image[~known])
    assert_array_equal(np.isnan(result.std), ~known)
    assert rms((result.mean - CLEAN[..., 1])[near & known]) < 11


def test_a_mask_marks_missing_pixels():
    mask = np.zeros(GREY.shape, bool)
    mask[30:40, 30:40] = True
    result = fast(np.ma.array(np.where(mask, -9999, GREY), mask=mask))
    assert_array_equal(result.mask, mask)
    assert (result.data[mask] == -9999).all()
    assert_array_equal(result.data[~mask], fast(np.where(mask, np.nan, GREY))[~mask])


def test_an_image_that_is_all_missing_comes_back():
    assert np.isnan(fast(np.full((30, 30), np.nan))).all()


@each_model
@pytest.mark.parametrize("sigma", [None, 20])
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (8, 8), (37, 53)])
def test_tiny_and_odd_sizes_do_no_harm(model, sigma, shape):
    region = np.s_[: shape[0], : shape[1]]
    result = posterior(NOISY[region], sigma, model=model)
    assert result.mean.shape == result.std.shape == (*shape, 3)
    assert np.isfinite(result.std).all()
    assert rms(result.mean - CLEAN[region]) <= rms((NOISY - CLEAN)[region]) * 1.01


@each_model
def test_nothing_to_remove_leaves_the_image_unchanged(model):
    constant = np.full((40, 40, 3), [7.3, 0, -2])
    assert_array_equal(denoise(constant, model=model), constant)
    assert_array_equal(denoise(constant, 5, model=model), constant)
    assert_array_equal(denoise(NOISY, 0, model=model), NOISY)
    assert_array_equal(denoise(NOISY, strength=0, model=model), NOISY)


def test_a_clean_photo_is_nearly_unchanged():
    clean = data.astronaut()[:256, 128:384]
    assert rms(denoise(clean) - clean) < 2


def test_more_strength_removes_more():
    removed = [rms(denoise(GREY, 20, strength=s) - GREY) for s in (0.1, 0.5, 0.9, 1, 1.1, 2, 8)]
    assert (np.diff(removed) > 0).all()


@pytest.mark.parametrize("fill", [0, 255, np.nan])
def test_borders_do_not_disturb_the_measured_noise(fill):
    framed = np.pad(GREY, 60, constant_values=fill)
    assert np.mean(gpdenoise.estimate_noise(framed).sigma) == pytest.approx(20, rel=0.06)


def test_alpha_passes_through():
    rgba = np.dstack([NOISY, np.random.default_rng(1).random(GREY.shape)])
    result = fast(rgba, 20, axes="YXS")
    assert_array_equal(result, np.dstack([fast(NOISY, 20), rgba[..., 3]]))


@each_model
def test_a_flat_region_keeps_its_level_and_hue_and_gains_no_texture(model):
    noisy = np.random.default_rng(0).normal([200, 30, 90], 25, (128, 128, 3))
    result = denoise(noisy, 25, model=model)
    assert_allclose(result.mean((0, 1)), noisy.mean((0, 1)), atol=0.25)
    assert (result.std((0, 1)) < 25 / 8).all()


@each_model
def test_extreme_contrast_is_not_made_worse(model):
    clean = CLEAN[..., 1] * 1e4
    clean[:, :40] = 0
    result = denoise(np.random.default_rng(0).normal(clean), 1, model=model)
    assert rms((result - clean)[:, 40:]) < 1.1
    assert rms((result - clean)[:, :32]) < 0.25


@pytest.mark.parametrize("model", ["fast", "balanced"])
def test_tiles_leave_no_seams(model):
    """A long strip on a steep ramp stands for a huge image: its far end is far from its mean."""
    clean = np.broadcast_to(np.arange(8192) * 0.5, (64, 8192))
    error = denoise(np.random.default_rng(0).normal(clean, 10), 10, model=model) - clean
    steps = np.diff(error)
    cuts = [tile.core[1].stop - 1 for tile in gpdenoise.load_model(model).tiling.tiles(clean.shape)]
    assert len(cuts) > 10
    assert rms(steps[:, cuts[:-1]]) < max(1.5 * rms(steps), 0.02 * 10)
    assert rms(error[:, -2000:]) == pytest.approx(rms(error[:, :2000]), rel=0.2)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(1, 12000), st.integers(1, 3000), st.sampled_from([8, 24]), st.integers(0, 40))
def test_cores_cover_the_plane_once_and_windows_are_bounded(height, width, multiple, halo):
    tiles = Tiling(512, halo, multiple).tiles((height, width))
    for axis, length in enumerate((height, width)):
        spans = sorted({(tile.core[axis].start, tile.core[axis].stop) for tile in tiles})
        assert [0, *(stop for _, stop in spans)] == [*(start for start, _ in spans), length]
        for window in (tile.window[axis] for tile in tiles):
            assert window.start % multiple == 0
            assert window.stop - window.start <= 512 + 2 * halo + multiple


LARGE = np.tile(GREY, (3, 3))


def test_any_number_of_workers_gives_the_same_bits():
    first, *others = (posterior(LARGE, workers=n) for n in (1, 2, 5, 1))
    for other in others:
        assert_array_equal(other[:2], first[:2])


def test_callers_threads_get_the_same_bits_and_their_blas_back():
    expected, before = denoise(LARGE), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(denoise, [LARGE] * 4)), [expected] * 4)
    assert threadpool_info() == before


def test_callers_together_use_no_more_threads_than_there_are_cores():
    running, counts = set(), []

    def work(_):
        running.add(threading.get_ident())
        threading.Event().wait(0.002)
        counts.append(len(running))
        running.discard(threading.get_ident())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: threads.run_all(work, range(200), 64), range(4)))
    assert max(counts) <= os.cpu_count()


def test_results_come_in_the_order_of_the_jobs():
    assert threads.run_all(str, range(50), 4) == list(map(str, range(50)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_child_processes_get_the_same_bits(method):
    expected = denoise(GREY)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply_async(denoise, [GREY]).get(300), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's cache folders")
def test_with_nowhere_to_write_it_compiles_afresh_and_says_so(tmp_path):
    package = tmp_path / "gpdenoise"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gpdenoise.__file__).parent, package, ignore=ignored)
    # A file in each cache folder's place stops even root.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    script = (
        "import gpdenoise, numpy; noisy = numpy.random.default_rng(0).normal(size=(40, 40));"
        "print(gpdenoise.__file__, gpdenoise.denoise(noisy, 1, model='fast').std() < 0.2)"
    )
    environment = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == f"{package / '__init__.py'} True"
    assert done.stderr.count("compiling") == 1
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with the signal ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Python drops an interrupt that lands in one of the collector's callbacks.
    yield partial(signal.raise_signal, signal.SIGINT)
    gc.enable()
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_abandons_the_remaining_jobs(ctrl_c):
    started, workers, caught = [], set(), threading.Event()

    def work(job):
        started.append(job)
        workers.add(threading.current_thread())
        if job == 3:
            ctrl_c()
        if job == 4:  # This one may begin before the caller wakes.
            caught.wait(60)

    with pytest.raises(KeyboardInterrupt):
        threads.run_all(work, range(1000), 1)
    caught.set()
    for worker in workers:
        worker.join()
    assert started in ([0, 1, 2, 3], [0, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"image": np.zeros((0, 5))}, ValueError, "image has shape .* give"),
        ({"image": np.zeros(5)}, ValueError, "image has shape .* give"),
        ({"image": GREY * 1j}, TypeError, "image .* real and imaginary"),
        ({"image": GREY.astype(object)}, TypeError, "image has type object; give"),
        ({"image": np.zeros((9, 9, 2))}, ValueError, "axes is needed .*'CYX'"),
        ({"sigma": -1}, ValueError, "sigma is -1.*; give"),
        ({"sigma": np.nan}, ValueError, "sigma is nan; give"),
        ({"sigma": "high"}, TypeError, "sigma is 'high'; give"),
        ({"sigma": np.ones((3, 4))}, ValueError, r"sigma has shape \(3, 4\).* give"),
        ({"sigma": 1, "noise": "gaussian"}, ValueError, "sigma and noise"),
        ({"noise": "pink"}, ValueError, "noise is 'pink'; give"),
        ({"model": "fastest"}, ValueError, "model 'fastest' .* balanced"),
        ({"strength": -1}, ValueError, "strength is -1; give"),
        ({"workers": 0}, ValueError, "workers is 0; give"),
        ({"axes": "YY"}, ValueError, "axes is 'YY'.* give"),
        ({"across": "T"}, ValueError, "across is 'T'.* name"),
    ],
)
def test_bad_arguments_are_named_with_a_remedy(arguments, error, text):
    with pytest.raises(error, match=text):
        denoise(**{"image": GREY, **arguments})
