"""The pictures and the table that notebooks 05 and 06 share."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from crowdanom_utils.evaluation.roc import Estimate
from crowdanom_utils.imaging.arrays import Integers, Pixels
from crowdanom_utils.plots import style

CLASS_COLOURS = (style.VERMILION, style.SKY, style.GREEN, style.YELLOW, style.PURPLE)


def panels(rows: int, columns: int, *, inches: float = 2.2) -> tuple[Figure, np.ndarray]:
    """A (rows, columns) grid for square pictures, with axes in pixels on its outer edges."""
    size = (inches * columns + 0.4, inches * rows + 0.5)
    figure = plt.figure(figsize=size, layout="compressed")
    axes = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)
    plt.setp(axes[-1], xlabel="x (pixels)")
    plt.setp(axes[:, 0], ylabel="y (pixels)")
    return figure, axes


def draw_map(axes: Axes, picture: np.ndarray, title: str, *, unit: str = "", **options: object) -> None:
    """Draw one picture, with a colour bar if it has a `unit`. The options are those of `imshow`."""
    image = axes.imshow(picture, **options)  # type: ignore[arg-type]
    axes.set_title(title)
    if unit:
        plt.colorbar(image, ax=axes, label=unit)


def draw_classes(axes: Axes, frame: Pixels, classes: Integers, title: str) -> None:
    """Colour each pixel of a frame by its class, 1-5, and leave those of class 0 as they are."""
    draw_map(axes, frame, title, cmap=style.FRAME_MAP, vmin=0, vmax=255)
    colours = ListedColormap(CLASS_COLOURS)
    axes.imshow(np.ma.masked_equal(classes, 0), cmap=colours, vmin=0.5, vmax=colours.N + 0.5, alpha=0.85)


def class_legend(figure: Figure, names: Sequence[str]) -> None:
    """Name the colours of `draw_classes`, from class 1."""
    patches = [Patch(color=colour, label=name) for colour, name in zip(CLASS_COLOURS, names, strict=False)]
    figure.legend(handles=patches, loc="outside upper center", ncols=len(names))


def score_table(scores: Mapping[tuple[str, str], Mapping[str, Estimate]], mask_origin: str) -> pd.DataFrame:
    """A row of estimates for each (method, protocol), labelled as supervised, and as derived if they are."""
    rows = {key: {metric: str(value) for metric, value in row.items()} for key, row in scores.items()}
    table = pd.DataFrame(rows).T.fillna("").rename_axis(["method (supervised)", "protocol"])
    return table.assign(masks="derived") if mask_origin == "derived" else table
