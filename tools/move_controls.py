"""Run as a notebook's last cell: moves every control of every explorer, and prints what happened as JSON."""

import json
import statistics
import time
from typing import Any

import ipywidgets

from crowdanom_utils.plots.widgets import EXPLORER_CLASS


def _positions(control: ipywidgets.Widget) -> list[Any]:
    if hasattr(control, "options"):
        return list(control._options_values)
    if isinstance(control, ipywidgets.FloatLogSlider):
        return [control.base**control.min, control.base**control.max]
    if hasattr(control, "max"):
        steps = round((control.max - control.min) / control.step)
        return [control.min + control.step * (steps * fifth // 5) for fifth in range(6)]
    return [not control.value]


def _move(control: ipywidgets.Widget, fault: ipywidgets.Label, picture: ipywidgets.Image) -> dict[str, Any]:
    start, first = control.value, bytes(picture.value)
    pictures, faults, times = {first}, [], []
    for position in (*_positions(control), start):
        if position != control.value:
            started = time.perf_counter()
            control.value = position
            times.append(time.perf_counter() - started)
            pictures.add(bytes(picture.value))
            faults += [f"{position}: {fault.value}"] if fault.value else []
    return {
        "control": control.description,
        "pictures": len(pictures),
        "faults": faults,
        "comes_back": bytes(picture.value) == first,  # Not so if it now draws some later cell's figure.
        "median_ms": round(1000 * statistics.median(times or [0])),
    }


def _move_all() -> list[dict[str, Any]]:
    widgets = list(ipywidgets.widgets.widget._instances.values())
    explorers = [each.children for each in widgets if EXPLORER_CLASS in getattr(each, "_dom_classes", ())]
    return [
        _move(control, fault, picture) for row, fault, picture, _ in explorers for control in row.children
    ]


print(json.dumps(_move_all()))
