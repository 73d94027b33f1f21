"""ROC curves, and scores over time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from crowdanom_utils.evaluation.roc import Curve
from crowdanom_utils.imaging.arrays import Mask
from crowdanom_utils.imaging.runs import true_runs
from crowdanom_utils.plots import style

_FALSE_RATE, _PER_FRAME = "false-positive rate", "false regions per frame"
_WORDS = {  # The title, both axes, and what the area is called.
    "frame": ("Frame level", _FALSE_RATE, "true-positive rate", "AUC"),
    "pixel": ("Pixel level", _FALSE_RATE, "true-positive rate", "AUC"),
    "region": ("Region level", _PER_FRAME, "share of true regions found", "RBDC"),
    "track": ("Track level", _PER_FRAME, "share of true tracks found", "TBDC"),
}


def draw_roc(axes: Axes, curves: Mapping[str, Curve], *, criterion: str = "frame") -> None:
    """Draw named curves of one criterion, each with its area in the legend and a dot at its equal error rate.

    What no threshold reaches is dashed where it counts toward the area, and dotted for the other closing.
    """
    title, x_label, y_label, area = _WORDS[criterion]
    flat = x_label == _PER_FRAME
    for number, (name, curve) in enumerate(curves.items()):
        label = f"{name}: {area} {curve.auc(flat=flat):.1f}"
        if criterion == "pixel" and curve.auc() - curve.auc(flat=True) >= 0.05:
            label += f" (flat: {curve.auc(flat=True):.1f})"
        # Broken lines stand for the closings here, so markers tell the curves apart in grey.
        look = style.series(number)
        look.update(linestyle="-", markerfacecolor="white", markersize=4)
        look["marker"] = look["marker"] if len(curves) > 1 else ""
        axes.plot(curve.false_rate, curve.true_rate, label=label, markevery=(0.1 + number / 30, 0.2), **look)
        colour = look["color"]
        axes.plot(*np.array(curve.closed(flat=flat))[:, -2:], "--", color=colour, linewidth=1)
        if criterion == "pixel":
            axes.plot(*np.array(curve.closed(flat=True))[:, -2:], ":", color=colour, linewidth=1)
        if not flat:
            axes.plot(curve.eer() / 100, 1 - curve.eer() / 100, "o", color=colour, markersize=4)
    if criterion == "frame":
        axes.plot([0, 1], [0, 1], "-", color=style.GREY, linewidth=0.6, label="guessing")
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_box_aspect(1)
    axes.legend(loc="lower right", fontsize=8)


def draw_timeline(axes: Axes, scores: ArrayLike, anomalous: Mask, *, label: str = "score") -> None:
    """Draw one score for each frame, over a band wherever the frames are labelled anomalous."""
    frames = np.arange(len(anomalous))
    axes.fill_between(
        frames, 0, 1, where=anomalous.tolist(), step="mid", transform=axes.get_xaxis_transform(),
        color=style.ANOMALOUS, alpha=0.15, linewidth=0, label="labelled anomalous",
    )  # fmt: skip
    axes.plot(frames, np.asarray(scores), "-", color=style.NORMAL, linewidth=1)
    axes.set(xlabel="frame", ylabel=label)
    axes.margins(x=0)


def draw_labels(axes: Axes, clips: Mapping[str, Mask]) -> None:
    """Draw a bar for each named clip, coloured by its frames' labels."""
    axes.barh(list(clips), [len(labels) for labels in clips.values()], color=style.NORMAL, label="normal")
    spans = [
        (row, run.start, run.stop) for row, labels in enumerate(clips.values()) for run in true_runs(labels)
    ]
    rows, starts, stops = np.array(spans).T
    axes.barh(
        rows, stops - starts, left=starts, color=style.ANOMALOUS, hatch=style.HATCHES[1], label="anomalous"
    )
    axes.set(xlabel="frame", ylabel="test clip", ylim=(len(clips) - 0.4, -0.6))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
