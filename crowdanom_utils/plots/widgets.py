"""Sliders that redraw a figure quickly, with a still picture for readers who have no kernel."""

import inspect
from base64 import b64encode
from collections.abc import Callable, Collection
from typing import Any

import cv2
import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.plots.display import WIDGET_MIME, show_png
from crowdanom_utils.plots.kernel import Snapshot, running_cell

EXPLORER_CLASS = "crowdanom-explorer"
STILL_CLASS = "crowdanom-still"
# A saved notebook keeps the still picture but not the controls, for which JupyterLab would show an error.
_NO_DEAD_CONTROLS = f"""<style>
.jp-OutputArea:has(.{STILL_CLASS}):not(:has(.{EXPLORER_CLASS})) .jupyter-widgets {{ display: none }}
</style>"""

_disconnect: dict[tuple[str, str], Callable[[], None]] = {}
"""By cell and function. A cell that is run again lets go of the variables that its last controls held."""


def explore(draw: Callable[..., Figure], **controls: Any) -> None:
    """Show `draw(**values)` under one control for each of its arguments, and redraw it when one moves.

    A control is `(low, high)` or `(low, high, step)` for a slider, a list for a menu, a bool for a tick
    box, or any widget with a value. It starts at the argument's default, which is also the still picture.

    `draw` always sees the notebook's variables as they are at this call, whatever later cells assign.

    To answer in under 100 ms, make the figure once, outside `draw`, and let `draw` change its artists
    (`set_data`, `set_text`, adding or removing patches) and return it. Axes and ticks are then not redrawn.
    """
    arguments = inspect.signature(draw).parameters
    inputs = {}
    for name, control in controls.items():
        inputs[name] = ipywidgets.interactive.widget_from_abbrev(control, arguments[name].default)
        inputs[name].description = inputs[name].description or name.replace("_", " ")
        inputs[name].style.description_width = "initial"
        if isinstance(inputs[name], ipywidgets.FloatSlider):
            inputs[name].readout_format = ".3g"
    painter = _Painter()
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%", "align_self": "flex-start"})
    fault = ipywidgets.Label(style={"text_color": "var(--jp-error-color1, red)"}, layout={"display": "none"})
    variables = Snapshot()

    def paint() -> None:
        with variables.restored():
            picture.value = painter.png(draw(**{name: control.value for name, control in inputs.items()}))

    def redraw(_change: object) -> None:
        try:
            paint()
            fault.value, fault.layout.display, picture.layout.visibility = "", "none", None
        except Exception as error:  # Raised from here, it would reach only JupyterLab's log.
            kind = "" if isinstance(error, CrowdanomError) else f"{type(error).__name__}: "
            fault.value = f"No picture for these values. {kind}{error}"
            fault.layout.display, picture.layout.visibility = None, "hidden"

    paint()
    _connect(inputs.values(), redraw, name=repr(getattr(draw, "__name__", draw)))
    row = ipywidgets.HBox(list(inputs.values()), layout={"flex_flow": "row wrap"})
    _show([row, fault, picture], bytes(picture.value), hint=f"Run this cell to move: {', '.join(controls)}")


def _show(parts: list[ipywidgets.Widget], png: bytes, *, hint: str) -> None:
    """Two outputs: the live explorer, and a still picture that it hides for as long as it lives."""
    still = f"still-{parts[0].model_id}"
    cover = ipywidgets.HTML(f"<style>.{still} {{ display: none }}</style>", layout={"display": "none"})
    explorer = ipywidgets.VBox([*parts, cover]).add_class(EXPLORER_CLASS)
    view = {"model_id": explorer.model_id, "version_major": 2, "version_minor": 0}
    image = f'<img src="data:image/png;base64,{b64encode(png).decode("ascii")}" alt="A still picture">'
    page = f'{_NO_DEAD_CONTROLS}<div class="{STILL_CLASS} {still}"><p>{hint}</p>{image}</div>'
    if get_ipython():
        display({WIDGET_MIME: view, "text/plain": hint}, raw=True)
    show_png(png, description="A still picture", richer={"text/html": page})


def _connect(controls: Collection[ipywidgets.Widget], redraw: Callable[[Any], None], *, name: str) -> None:
    def disconnect() -> None:
        for control in controls:
            control.unobserve(redraw, names="value")

    for control in controls:
        control.observe(redraw, names="value")
    if cell := running_cell().get("cellId"):
        _disconnect.get((cell, name), lambda: None)()
        _disconnect[cell, name] = disconnect


class _Painter:
    """Renders a figure, and keeps its axes and ticks, the slow part, for as long as they stay the same."""

    def __init__(self) -> None:
        self._canvas: FigureCanvasAgg | None = None
        self._scales: list[tuple[Any, ...]] = []
        self._backdrop: Any = None

    def png(self, figure: Figure) -> bytes:
        if self._canvas is None or self._canvas.figure is not figure:
            plt.close(figure)  # Or the notebook would show it a second time.
            self._canvas, self._backdrop = FigureCanvasAgg(figure), None
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
        plots = [axes for axes in figure.axes if axes.get_label() != "<colorbar>" and axes.get_visible()]
        contents = [artist for axes in plots for artist in _contents(axes)] + figure.texts + figure.legends
        contents = [artist for artist in contents if artist.get_visible()]
        scales = [_scales(axes) for axes in figure.axes]
        if self._backdrop is None or scales != self._scales:
            plt.setp(contents, visible=False)
            self._canvas.draw()
            plt.setp(contents, visible=True)
            self._backdrop, self._scales = self._canvas.copy_from_bbox(figure.bbox), scales
        self._canvas.restore_region(self._backdrop)
        for artist in contents:
            figure.draw_artist(artist)
        pixels = cv2.cvtColor(np.asarray(self._canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
        return cv2.imencode(".png", pixels)[1].tobytes()


def _contents(axes: Axes) -> list[Artist]:
    frame = [axes.patch, axes.xaxis, axes.yaxis, *(() if axes.axison else axes.spines.values())]
    return sorted((each for each in axes.get_children() if each not in frame), key=Artist.get_zorder)


def _scales(axes: Axes) -> tuple[Any, ...]:
    formats = axes.xaxis.get_major_formatter(), axes.yaxis.get_major_formatter()
    return axes.get_xlim(), axes.get_ylim(), axes.get_xlabel(), axes.get_ylabel(), *formats
