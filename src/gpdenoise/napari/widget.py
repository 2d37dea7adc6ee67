"""The plugin's panel."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari import Viewer
from napari.layers import Image
from napari.qt.threading import create_worker
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy
from superqt import ensure_main_thread

from gpdenoise.api.denoising import Request
from gpdenoise.engine.regions import Region
from gpdenoise.engine.screening import POLICIES
from gpdenoise.models.model import built_in_names
from gpdenoise.napari import compute, layers
from gpdenoise.napari.compute import Pyramids, Report
from gpdenoise.noise.measure import KINDS

_FROM_FILE = "from a file"
_STEPS = 100  # of the progress bar
_AXES = (
    "A letter for each axis: Y and X the plane, Z depth, T time, C channels, S colour samples, "
    "I unrelated planes"
)


class Denoiser(widgets.Container):
    """Choose a layer and the settings, then preview or run in the background."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self._worker: Any = None
        self._axes_for: Image | None = None

        self.layer = widgets.ComboBox(label="layer", choices=self._images)
        models = [*built_in_names(), _FROM_FILE]
        self.model = widgets.ComboBox(label="model", choices=models, value=Request.model)
        self.model_file = widgets.FileEdit(label="file", filter="*.gpd", visible=False)
        self.noise = widgets.ComboBox(label="noise", choices=KINDS, tooltip="The kind to measure")
        self.sigma = widgets.LineEdit(
            label="sigma", tooltip="In the layer's own units: one number, or one for each channel"
        )
        self.sigma.native.setPlaceholderText("measured")
        self.strength = widgets.FloatSpinBox(
            label="strength", value=1, min=0, max=10, step=0.1, tooltip="More is smoother"
        )
        self.colour_strength = widgets.LineEdit(
            label="colour strength", tooltip="The strength for an RGB layer's chroma alone"
        )
        self.colour_strength.native.setPlaceholderText("as strength")
        self.keep_grain = widgets.FloatSpinBox(
            label="keep grain", max=1, step=0.1, tooltip="The share of the luma noise to put back"
        )
        self.outliers = widgets.ComboBox(
            label="outliers",
            choices=POLICIES,
            tooltip="Hot and dead pixels and cosmic rays: auto removes only what cannot be signal",
        )
        self.axes = widgets.LineEdit(label="axes", tooltip=_AXES)
        self.across = widgets.ComboBox(
            label="across",
            choices=("auto", "Z", "T", "C", "ZT", "ZC", "none"),
            tooltip="The axes along which planes help each other",
        )
        self.error_bars = widgets.CheckBox(text="error bars")
        self.preview_button = widgets.PushButton(text="Preview", tooltip="Denoise what is in view")
        self.run_button = widgets.PushButton(text="Run", tooltip="Denoise the whole layer")
        self.cancel_button = widgets.PushButton(text="Cancel")
        self.bar = widgets.ProgressBar(max=_STEPS)
        self.message = widgets.Label()
        self.message.native.setWordWrap(True)
        self.message.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message.native.setTextFormat(Qt.TextFormat.PlainText)  # names are not markup

        fields = [self.layer, self.model, self.model_file, self.noise, self.sigma, self.strength]
        fields += [self.colour_strength, self.keep_grain]
        form = widgets.Container(
            widgets=[*fields, self.outliers, self.axes, self.across, self.error_bars]
        )
        buttons = [self.preview_button, self.run_button, self.cancel_button]
        row = widgets.Container(widgets=buttons, layout="horizontal", labels=False)
        form.margins = row.margins = (0, 0, 0, 0)
        super().__init__(widgets=[form, row, self.bar, self.message], labels=False)
        self.native.layout().addStretch()

        for field in (self.layer, self.model, self.sigma):
            field.changed.connect(self._refresh)
        self.preview_button.clicked.connect(self.preview)
        self.run_button.clicked.connect(self.run)
        self.cancel_button.clicked.connect(self.cancel)
        if (active := napari_viewer.layers.selection.active) in self.layer.choices:
            self.layer.value = active
        self._refresh()

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def preview(self) -> None:
        """Start denoising the part of the layer that is in view."""
        self._start(preview=True)

    def run(self) -> None:
        """Start denoising the whole layer."""
        self._start(preview=False)

    def cancel(self) -> None:
        """Drop the work in hand. Its threads end after their present tiles."""
        if self.busy:
            self._worker.quit()
            self._finish("Cancelled.")

    def _images(self, _: object = None) -> list[tuple[str, Image]]:
        images = (layer for layer in self._viewer.layers if isinstance(layer, Image))
        return [(layer.name, layer) for layer in images if not layers.is_preview(layer)]

    def _refresh(self) -> None:
        layer = self.layer.value
        if layer is not self._axes_for:
            self._axes_for = layer
            self.axes.value = "" if layer is None else layers.axes_of(layer, self._viewer)
        self.model_file.visible = self.model.value == _FROM_FILE
        self.noise.enabled = not self.sigma.value.strip()
        self.preview_button.enabled = self.run_button.enabled = not (self.busy or layer is None)
        self.cancel_button.enabled = self.bar.visible = self.busy

    def _settings(self) -> Request:
        from_file = self.model.value == _FROM_FILE
        if from_file and self.model_file.value == Path():
            raise ValueError("no model file is chosen; select one, or a built-in model")
        return Request(
            axes=self.axes.value.strip(),
            model=self.model_file.value if from_file else self.model.value,
            sigma=_numbers(self.sigma.value),
            noise=self.noise.value if self.noise.enabled else "auto",
            strength=self.strength.value,
            across=None if self.across.value == "none" else self.across.value,
            with_std=self.error_bars.value,
            outliers=self.outliers.value,
            colour_strength=_colour_strength(self.colour_strength.value),
            keep_grain=self.keep_grain.value,
        )

    def _start(self, *, preview: bool) -> None:
        self.cancel()
        source, view = self.layer.value, None
        try:
            if source is None:
                raise ValueError("there is no image layer; open an image first")
            settings, levels = self._settings(), layers.levels_of(source)
            if preview:
                view = layers.visible_region(source, self._viewer)
        except ValueError as error:
            self._fail(error)
            return
        job: Callable[[Report], Pyramids] = (
            partial(compute.preview, levels[0], view, settings, source.rgb)
            if view
            else partial(compute.whole, levels, settings, source.rgb)
        )

        @ensure_main_thread
        def tell(slot: Callable[..., None], *arguments: Any) -> None:
            # A cancelled worker can outlast the start of the next one, and the window too.
            if not worker.abort_requested:
                slot(*arguments)

        def report(share: float | None) -> None:
            if worker.abort_requested:
                raise CancelledError
            if share is not None:
                tell(self._advance, share)

        def denoising() -> None:
            try:
                tell(self._show, source, view, job(report))
            except Exception as error:  # napari shows a traceback for any that reaches it.
                tell(self._fail, error)

        worker = self._worker = create_worker(denoising, _start_thread=False)
        self.bar.max = 0  # which Qt draws as busy, until the first tile is done
        self.message.value = f"Denoising {source.name}…"
        self._refresh()
        worker.start()

    def _advance(self, share: float) -> None:
        self.bar.max, self.bar.value = _STEPS, round(share * _STEPS)

    def _show(self, source: Image, view: Region | None, result: Pyramids) -> None:
        note = ""
        if view and view != result.region:
            note = f" The preview is the middle of the view: at most {compute.PREVIEW_SIDE} a side."
        self._finish(f"Used {result.noise.describe()}.{note}")
        layers.show(result, source, self._viewer, preview=view is not None)

    def _fail(self, error: Exception) -> None:
        self._finish(f"Not denoised: {str(error).rstrip('.') or type(error).__name__}.")

    def _finish(self, message: str) -> None:
        self._worker, self.message.value = None, message
        self._refresh()


def _colour_strength(text: str) -> float | None:
    try:
        return float(text) if text.strip() else None
    except ValueError:
        raise ValueError(f"colour strength is {text!r}; give a number, or nothing") from None


def _numbers(text: str) -> float | list[float] | None:
    try:
        values = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise ValueError(
            f"sigma is {text!r}; give a number, one for each channel, or nothing to measure it"
        ) from None
    return values[0] if len(values) == 1 else values or None
