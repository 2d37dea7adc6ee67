"""What the built-in models promise."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

import gpdenoise
from gpdenoise import denoise, estimators, load_model, posterior
from gpdenoise.models.model import BUILT_IN

PHOTOS = {"grey": data.camera()[60:252, 160:352], "colour": data.astronaut()[20:180, 140:300]}


def with_noise(clean, sigma):
    return np.random.default_rng(0).normal(clean, sigma)


def psnr(clean, result):
    return gpdenoise.metrics.psnr(clean, result, data_range=255)


@pytest.mark.parametrize("photo", PHOTOS)
def test_each_model_beats_the_one_before_and_balanced_beats_bm3d(photo):
    clean, noisy = PHOTOS[photo], with_noise(PHOTOS[photo], 25)
    fast, balanced, best = (
        psnr(clean, denoise(noisy, 25, model=name)) for name in ("fast", "balanced", "best")
    )
    bm3d = psnr(clean, estimators.bm3d(noisy, 25))
    assert bm3d - 0.5 < fast < balanced < best
    assert balanced > bm3d + 0.3


@pytest.mark.parametrize("photo", PHOTOS)
@pytest.mark.parametrize("sigma", [10, 50])
@pytest.mark.parametrize("model", ["fast", "balanced"])
def test_error_bars_hold_the_truth(model, sigma, photo):
    noisy = with_noise(PHOTOS[photo], sigma)
    result = posterior(noisy, sigma, model=model)
    assert 0.9 < np.mean(np.abs(result.mean - PHOTOS[photo]) < 1.96 * result.std) < 0.98
    assert_array_equal(result.mean, denoise(noisy, sigma, model=model))


@pytest.mark.parametrize(
    ("photo", "sigma"),
    [("colour", [8, 20, 45]), ("grey", np.tile(np.linspace(5, 50, 192), (192, 1)))],
)
def test_a_sigma_for_each_channel_or_pixel_beats_one_for_all(photo, sigma):
    clean, noisy = PHOTOS[photo], with_noise(PHOTOS[photo], sigma)
    one_for_all = denoise(noisy, np.sqrt(np.mean(np.square(sigma))))
    assert psnr(clean, denoise(noisy, sigma)) > psnr(clean, one_for_all) + 1


def test_the_order_of_the_axes_does_not_matter():
    noisy = with_noise(PHOTOS["colour"][:40, :50], [10, 20, 30])
    turned = denoise(noisy.T, [10, 20, 30], axes="SXY", model="fast")
    assert_array_equal(turned.T, denoise(noisy, [10, 20, 30], model="fast"))


def test_channels_are_denoised_separately():
    noisy = with_noise(PHOTOS["colour"][:40, :50], 20)
    together = denoise(noisy, 20, axes="YXC", model="fast")
    assert_array_equal(together[..., 2], denoise(noisy[..., 2], 20, model="fast"))


def test_progress_counts_up_to_the_total():
    calls = []
    denoise(with_noise(PHOTOS["grey"], 5), 5, model="fast", progress=lambda *a: calls.append(a))
    assert calls == [(1, 2), (2, 2)]


def test_a_bright_point_keeps_its_flux():
    y, x = np.indices((192, 192)) % 24 - 12
    stars = np.exp(-(y**2 + x**2) / (2 * 1.3**2))
    stars *= 20 / np.sqrt(np.sum(stars[:24, :24] ** 2))
    noisy, aperture = with_noise(stars, 1), np.hypot(y, x) <= 4
    assert denoise(noisy, 1)[aperture].sum() == pytest.approx(noisy[aperture].sum(), rel=0.05)


def test_all_built_in_models_fit_in_40_megabytes():
    assert sum(path.stat().st_size for path in BUILT_IN.rglob("*.gpd")) < 40e6


@pytest.mark.skipif(
    not (shutil.which("unshare") and shutil.which("strace")), reason="needs unshare and strace"
)
def test_denoising_attempts_no_connection(tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a network namespace")

    def network_calls(script):
        trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%network", "-o", tmp_path / "log"]
        # Without the variables that tell libraries of CI, or that an earlier test has set.
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(
            [*isolated, *trace, sys.executable, "-c", script], env=environment, check=True
        )
        lines = (tmp_path / "log").read_text().splitlines()
        return [line for line in lines if "AF_INET" in line and "bind(" not in line]

    assert network_calls("import socket; socket.socket().connect_ex(('127.0.0.1', 9))")
    script = "import gpdenoise, numpy, time; gpdenoise.denoise(numpy.eye(40), 1); time.sleep(12)"
    assert network_calls(script) == []


class TestModelFile:
    @pytest.fixture
    def saved(self, tmp_path):
        load_model("fast").save(tmp_path / "copy.gpd")
        return tmp_path / "copy.gpd"

    def rewrite(self, path, change):
        with np.load(io.BytesIO(path.read_bytes())) as archive:
            arrays = dict(archive)
        manifest = json.loads(arrays["manifest"].tobytes())
        change(manifest, arrays)
        arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        with path.open("wb") as stream:
            np.savez(stream, **arrays)

    def test_a_saved_model_gives_the_same_bits(self, saved):
        noisy = with_noise(PHOTOS["grey"][:48, :48], 20)
        expected = posterior(noisy, 20, model="fast")
        assert_array_equal(posterior(noisy, 20, model=saved)[:2], expected[:2])

    @pytest.mark.parametrize(
        "damage",
        [
            lambda content: b"",
            lambda content: content[: len(content) // 2],
            lambda content: content[:20000] + bytes(50) + content[20050:],
            lambda content: Path(__file__).read_bytes(),
        ],
    )
    def test_damage_is_reported(self, saved, damage):
        saved.write_bytes(damage(saved.read_bytes()))
        with pytest.raises(ValueError, match=r"copy\.gpd is damaged"):
            load_model(saved)

    @pytest.mark.parametrize(
        "change",
        [
            lambda manifest, _: manifest.update(version=99),
            lambda manifest, _: manifest["model"]["steps"][0].update(part="os.system"),
        ],
    )
    def test_a_newer_file_asks_for_an_upgrade(self, saved, change):
        self.rewrite(saved, change)
        with pytest.raises(ValueError, match="upgrade gpdenoise"):
            load_model(saved)

    def test_a_pickle_is_not_loaded(self, saved):
        self.rewrite(saved, lambda _, arrays: arrays.update({"0": np.array([{}], object)}))
        with pytest.raises(ValueError, match=r"damaged.*allow_pickle"):
            load_model(saved)
