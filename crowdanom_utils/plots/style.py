"""The one figure style. Its colours are Okabe and Ito's, which colour-blind readers can tell apart.

Series also differ in line style, marker or hatch, so that a figure can be printed in grey.
"""

from typing import Any

import matplotlib as mpl
from cycler import cycler

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
GREY = "#666666"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY, "#000000")
LINE_STYLES = ("-", "--", "-.", ":") * 2
MARKERS = "os^DvPX*"
HATCHES = ("", "////", "....", "xxxx", "\\\\\\\\", "++++", "oo", "----")

NORMAL = BLUE
ANOMALOUS = VERMILION
QUOTED = GREY
"""For published figures that were not measured here."""

FRAME_MAP = "gray"
SCORE_MAP = "viridis"
SIGNED_MAP = "RdBu_r"


def series(number: int) -> dict[str, Any]:
    """The colour, line style and marker of a figure's series, counted from 0, as options for `plot`."""
    number %= len(COLOURS)
    return {"color": COLOURS[number], "linestyle": LINE_STYLES[number], "marker": MARKERS[number]}


def use_style() -> None:
    """Apply the style to every figure made from now on."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLOURS, linestyle=LINE_STYLES),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 10,
            "axes.titley": 1.0,  # A fixed place, so that widgets can redraw a title by itself.
            "figure.constrained_layout.use": True,
            "figure.dpi": 100,
            "figure.figsize": (8, 3.4),
            "figure.titlesize": 11,
            "font.size": 9,
            "grid.alpha": 0.3,
            "hatch.linewidth": 0.6,
            "image.cmap": SCORE_MAP,
            "image.interpolation": "nearest",
            "legend.frameon": False,
            "pdf.fonttype": 42,
        }
    )
