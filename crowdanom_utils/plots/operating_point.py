"""One point of a ROC curve, beside the frames that lie just on the wrong side of its threshold."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from crowdanom_utils.evaluation.roc import roc_curve
from crowdanom_utils.footage.dataset import Dataset
from crowdanom_utils.imaging.regions import Detection
from crowdanom_utils.plots import style
from crowdanom_utils.plots.curves import draw_roc
from crowdanom_utils.plots.outlines import OutlinedFrame

STEPS = 200


class OperatingPoint:
    """The figure under the slider. It reads the footage once, and keeps only the frames that it may show."""

    def __init__(self, dataset: Dataset, verdicts: Sequence[Sequence[Detection]], *, name: str) -> None:
        self._verdicts = [verdict for clip in verdicts for verdict in clip]
        self._scores = np.array([verdict.score for verdict in self._verdicts])
        self._anomalous = np.concatenate([labelled.anomalous for labelled in dataset.test])
        self._curve = roc_curve(self._anomalous, self._scores)
        wanted = {index for step in range(STEPS + 1) for index in self._mistakes(self._point(step))}
        frames = (
            (f"{test.clip.name}, frame {number}", frame)
            for test in dataset.test
            for number, frame in enumerate(test.clip)
        )
        self._frames = {
            index: (place, frame.gray()) for index, (place, frame) in enumerate(frames) if index in wanted
        }

        self._figure, (self._roc, *others) = plt.subplots(1, 3, figsize=(10, 3.2), width_ratios=(1, 1.3, 1.3))
        draw_roc(self._roc, {name: self._curve})
        (self._marker,) = self._roc.plot([], [], "D", color=style.ANOMALOUS, markersize=7)
        self._panels = [OutlinedFrame(axes, dataset.test[0].clip.size) for axes in others]

    def show(self, false_rate: float) -> Figure:
        """Move to the lowest threshold whose false-positive rate is at most `false_rate`."""
        point = self._point(round(false_rate * STEPS))
        false, true, threshold = (column[point] for column in self._curve)
        self._marker.set_data([false], [true])
        self._roc.set_title(f"◆ threshold {threshold:.3g}\nfinds {true:.1%} at {false:.1%} false")
        kinds = ("The weakest false alarm", "The nearest miss")
        for panel, kind, index in zip(self._panels, kinds, self._mistakes(point), strict=True):
            if index is None:
                panel.show(None, title=f"{kind}\nthere is none")
            else:
                (place, frame), verdict = self._frames[index], self._verdicts[index]
                best = [region.box for region in verdict.regions if region.score >= verdict.score]
                panel.show(
                    frame, boxes=best, title=f"{kind}, with its best box\n{place}: score {verdict.score:.3g}"
                )
        return self._figure

    def _point(self, step: int) -> int:
        return int(np.searchsorted(self._curve.false_rate, step / STEPS, side="right")) - 1

    def _mistakes(self, point: int) -> tuple[int | None, int | None]:
        """The normal frame that only just raises an alarm, and the anomalous one that only just does not."""
        alarm = self._scores >= self._curve.thresholds[point]
        false, missed = np.flatnonzero(alarm & ~self._anomalous), np.flatnonzero(~alarm & self._anomalous)
        return (
            int(false[self._scores[false].argmin()]) if len(false) else None,
            int(missed[self._scores[missed].argmax()]) if len(missed) else None,
        )
