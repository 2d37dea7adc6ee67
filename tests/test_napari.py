"""The plugin in real napari, on a virtual screen."""

import shutil
import subprocess
import threading
import time
from importlib.util import find_spec

import numpy as np
import pytest
from command import expected, noisy
from numpy.testing import assert_allclose, assert_array_equal

import gpdenoise

pytestmark = [
    pytest.mark.skipif(
        not (find_spec("napari") and shutil.which("Xvfb")), reason="needs napari and Xvfb"
    ),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:pydantic"),
]
PLACE = {
    "scale": (3, 0.5, 2),
    "translate": (6, -40, 7),
    "affine": [[1, 0, 0, 3], [0, 0.8, -0.6, 5], [0, 0.6, 0.8, 9], [0, 0, 0, 1]],
}


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    # Qt aborts if its server goes first, so Xvfb ends by itself once this process has.
    command = ["Xvfb", "-displayfd", "1", "-terminate", "2", "-nolisten", "tcp"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        patch.setenv("QT_QPA_PLATFORM", "xcb")
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        try:
            import napari

            viewer = napari.Viewer()
        except BaseException:
            server.terminate()
            raise
        yield viewer
        viewer.close()


@pytest.fixture
def viewer(window, monkeypatch):
    raised = []  # in Qt's slots, where napari would show them to the user as tracebacks
    monkeypatch.setattr("sys.excepthook", lambda _, error, __: raised.append(error))
    yield window
    window.dims.ndisplay = 2
    window.layers.clear()
    assert not raised


@pytest.fixture
def panel(viewer):
    dock, panel = viewer.window.add_plugin_dock_widget("gpdenoise")
    panel.model.value = "fast"
    yield panel
    viewer.window.remove_dock_widget(dock)


def until(condition):
    from qtpy.QtWidgets import QApplication

    for _ in range(20_000):
        QApplication.processEvents()
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("napari never got there")


def click(panel, button):
    button.native.click()
    until(lambda: not panel.busy)
    return panel.message.value


def test_a_run_adds_layers_that_lie_on_the_source_and_look_like_it(viewer, panel):
    image = noisy(3).astype(np.uint16)
    look = {"contrast_limits": [50, 200], "gamma": 0.7, "blending": "additive"}
    source = viewer.add_image(
        image, name="cells", colormap="green", axis_labels=["z", "y", "x"], **look, **PLACE
    )
    source.units = ("um",) * 3
    panel.error_bars.value = True
    assert "white Gaussian noise" in click(panel, panel.run_button)
    mean, std = viewer.layers["cells denoised"], viewer.layers["cells denoised std"]
    result = gpdenoise.posterior(image, axes="ZYX", model="fast")
    assert_array_equal(mean.data, result.mean)
    assert_array_equal(std.data, result.std)
    assert {key: getattr(mean, key) for key in look} == look
    assert mean.colormap.name == "green"
    for layer in (mean, std):
        assert_allclose(layer.data_to_world((2, 5, 9)), source.data_to_world((2, 5, 9)))
        assert layer.units == source.units
    assert panel.layer.value is source
    assert not source.visible


@pytest.mark.parametrize("multiscale", [False, True])
def test_a_preview_covers_the_view_and_gives_way_to_the_run(viewer, panel, multiscale):
    image = np.tile(noisy(3), (1, 3, 2))
    data = image
    if multiscale:
        da = pytest.importorskip("dask.array")
        data = [da.from_array(level, 16) for level in (image, image[:, ::2, ::2])]
    source = viewer.add_image(data, name="a", **PLACE)
    viewer.dims.set_point(0, source.data_to_world((2, 0, 0))[0])
    for middle in [(2, 30, 20), (2, 50, 40)]:
        viewer.scene.camera.center = source.data_to_world(middle)
        viewer.scene.camera.zoom = 60
        click(panel, panel.preview_button)
    assert [layer.name for layer in viewer.layers] == ["a", "a preview"]
    assert panel.layer.choices == (source,)
    shown = viewer.layers["a preview"]
    corner = np.rint(source.world_to_data(shown.data_to_world((0, 0, 0)))).astype(int)
    assert_allclose(corner + np.subtract(shown.data.shape, 1) / 2, middle, atol=1)
    assert shown.data.size < image[0].size / 4
    for point in [(0, 0), viewer.canvas.size]:
        assert shown.get_value(viewer.canvas_to_world(point), world=True) is not None

    click(panel, panel.run_button)
    assert [layer.name for layer in viewer.layers] == ["a", "a denoised"]
    result = viewer.layers["a denoised"]
    assert_array_equal(result.level_shapes, source.level_shapes)
    finest = result.data[0] if multiscale else result.data
    assert_array_equal(
        shown.data, finest[tuple(map(slice, corner, corner + shown.data.shape, strict=True))]
    )


def test_rgb_is_drawn_without_its_noise(viewer, panel):
    def drawn():
        viewer.reset_view()
        screen = viewer.screenshot(flash=False)[..., :3].astype(float)
        y, x = np.array(screen.shape[:2]) // 2
        side = min(x, y)
        return screen[y - side // 2 : y + side // 2, x - side * 3 // 4 : x - side // 4]

    viewer.add_image(np.dstack(noisy(3)).astype(np.uint8), rgb=True)
    before = drawn()
    click(panel, panel.run_button)
    after = drawn()
    assert after.mean() == pytest.approx(80, abs=3)
    assert after.std() < before.std() / 3


def test_the_fields_reach_the_library(viewer, panel, tmp_path):
    image = noisy(2, 2)
    viewer.add_image(image)
    gpdenoise.load_model("fast").save(tmp_path / "mine.gpd")
    panel.model.value, panel.model_file.value = "from a file", tmp_path / "mine.gpd"
    panel.noise.value, panel.sigma.value, panel.strength.value = "rician", "8, 12", 1.5
    panel.axes.value, panel.across.value, panel.keep_grain.value = "TCYX", "T", 0.5
    click(panel, panel.run_button)
    wanted = expected(image, [8, 12], strength=1.5, axes="TCYX", across="T", keep_grain=0.5)
    assert_array_equal(viewer.layers[-1].data, wanted)


@pytest.mark.parametrize(
    ("labels", "axes"),
    [("-4 -3 -2 -1", "IIYX"), ("Time c row col", "TCYX"), ("x y z t", "XYZT"), ("x z a b", "IZYX")],
)
def test_axes_follow_the_labels(viewer, panel, labels, axes):
    viewer.add_image(np.zeros((2, 2, 8, 8)), axis_labels=labels.split())
    assert panel.axes.value == axes


def test_unlabelled_planes_of_one_scene_start_as_a_film(viewer, panel):
    viewer.add_image(noisy(8))
    assert panel.axes.value == "TYX"


def test_chroma_can_have_its_own_strength(viewer, panel):
    image = np.dstack(noisy(3)) / 255
    viewer.add_image(image, rgb=True)
    panel.sigma.value, panel.colour_strength.value = "0.04", "2"
    click(panel, panel.run_button)
    assert_array_equal(viewer.layers[-1].data, expected(image, 0.04, colour_strength=2))


def test_the_window_lives_during_a_run_and_cancel_stops_it(viewer, panel, monkeypatch):
    from qtpy.QtCore import QThreadPool

    go_on, outcomes = threading.Event(), []

    def held(levels, settings, rgb, report):
        report(0.25)
        go_on.wait()
        report(0.5)
        outcomes.append("finished")

    viewer.add_image(noisy())
    with monkeypatch.context() as patch:
        patch.setattr("gpdenoise.napari.compute.whole", held)
        panel.run_button.native.click()
    try:
        until(lambda: panel.bar.value == 25)
        assert not panel.run_button.enabled
        assert click(panel, panel.cancel_button) == "Cancelled."
        # The old worker ends during the next run, and must not disturb it.
        panel.run_button.native.click()
    finally:
        go_on.set()
    until(lambda: not panel.busy and not QThreadPool.globalInstance().activeThreadCount())
    assert panel.message.value.startswith("Used")
    assert len(viewer.layers) == 2
    assert not outcomes


def test_mistakes_are_messages(viewer, panel):
    assert not panel.run_button.enabled
    viewer.add_image(noisy(2), name="a")
    for field, value, words in [
        (panel.sigma, "ten", "sigma is 'ten'; give a number"),
        (panel.sigma, "-1", "sigma"),
        (panel.axes, "YX", "axes is 'YX' but the image has shape (2, 32, 32)"),
        (panel.across, "T", "name the time axis"),
        (panel.model, "from a file", "no model file is chosen"),
    ]:
        before, field.value = field.value, value
        for button in (panel.preview_button, panel.run_button):
            assert click(panel, button).startswith("Not denoised")
            assert words in panel.message.value
        field.value = before
    viewer.scene.camera.center = (0, 900, 900)
    assert "a is out of view" in click(panel, panel.preview_button)
    viewer.dims.ndisplay = 3
    assert "switch the viewer to 2-D" in click(panel, panel.preview_button)
    panel.layer.value = viewer.add_image(noisy() > 100)
    assert "the layer has type bool" in click(panel, panel.run_button)
    assert len(viewer.layers) == 2
