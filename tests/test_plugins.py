"""Any denoiser as one more input to `fit`."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import gpdenoise
from gpdenoise.steps import plugin


def stripes(seed):
    """Constant down each column, which a denoiser that knows it can exploit."""
    return np.tile(gaussian_filter(np.random.default_rng(seed).normal(128, 60, 64), 0.6), (64, 1))


def column_means(image, sigma):
    return np.broadcast_to(image.mean(axis=0), image.shape)


NOISY = stripes(99) + np.random.default_rng(0).normal(0, 30, (64, 64))


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setattr(plugin, "registered", {})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "columns.gpd"
    gpdenoise.estimators.register("columns", column_means)
    examples = [stripes(seed) for seed in range(6)]
    gpdenoise.fit(examples, sigma=30, base="fast", estimators=["columns"], workers=1).save(path)
    del plugin.registered["columns"]
    return path


def error(model):
    return np.mean((gpdenoise.denoise(NOISY, 30, model=model) - stripes(99)) ** 2)


def test_a_registered_estimator_improves_the_model(saved):
    gpdenoise.estimators.register("columns", column_means)
    assert error(saved) < error("fast") / 2


def test_an_entry_point_provides_an_estimator(saved, tmp_path, monkeypatch):
    (tmp_path / "column_package.py").write_text(
        "def denoise(image, sigma):\n    return 0 * image + image.mean(axis=0)\n"
    )
    info = tmp_path / "column_package-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: column-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[gpdenoise.estimators]\ncolumns = column_package:denoise\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert error(saved) < error("fast") / 2


def test_an_estimator_may_itself_call_gpdenoise():
    """Every core is then held by a job that has jobs of its own. A hang must not stop the suite."""
    script = """if True:
        import gpdenoise, numpy as np
        from gpdenoise.engine import threads
        threads.core_count = lambda: 1
        threads._process.reset()
        calls = []
        def bm3d(image, sigma):
            calls.append(gpdenoise.estimators.bm3d(image, sigma))
            return calls[-1]
        gpdenoise.estimators.register("bm3d", bm3d)
        examples = list(np.random.default_rng(0).normal(size=(3, 32, 32)).cumsum(1))
        gpdenoise.fit(examples, sigma=1, base="fast", estimators=["bm3d"])
        assert calls
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=600)


def test_the_file_holds_the_name_and_no_code(saved):
    with zipfile.ZipFile(saved) as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert b'"columns"' in content
    assert b"column_means" not in content


def test_a_missing_estimator_is_named_with_the_remedy(saved):
    with pytest.raises(ValueError, match=r"'columns' is missing; install .*register"):
        gpdenoise.denoise(NOISY, 30, model=saved)
    with pytest.raises(ValueError, match="'absent' is missing"):
        gpdenoise.fit([stripes(0)], base="fast", estimators=["absent"])


def test_an_estimator_that_returns_the_wrong_shape_is_named(saved):
    gpdenoise.estimators.register("columns", lambda image, sigma: image[1:])
    with pytest.raises(ValueError, match="'columns' must return finite values of shape"):
        gpdenoise.denoise(NOISY, 30, model=saved)
