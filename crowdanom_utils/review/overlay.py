"""The boxes and the caption that are drawn on footage for review."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from crowdanom_utils.footage.clip import Frame, StoredClip, clock
from crowdanom_utils.imaging.arrays import Mask, Pixels, Size
from crowdanom_utils.imaging.regions import Box, Region
from crowdanom_utils.review.events import Timeline

_ALARM, _IGNORED, _PLAIN = (255, 120, 0), (150, 150, 150), (255, 255, 255)


@dataclass(frozen=True)
class Overlay:
    """What is drawn on a clip. All boxes are in the clip's own pixels."""

    timeline: Timeline
    alarms: Mask
    threshold: float
    regions: Mapping[int, Sequence[Region]]
    """The regions that raised an alarm, by frame number."""
    ignored: Sequence[Box] = ()

    def annotate(self, clip: StoredClip, *, longest_side: int) -> Iterator[Frame]:
        """The scored frames of `clip`, which may be an excerpt, marked and at most `longest_side` across."""
        shown = clip.size.width * clip.pixel_aspect, clip.size.height
        scale = min(1.0, longest_side / max(shown))
        size = Size(*(max(2, round(side * scale / 2) * 2) for side in shown))
        for frame in clip.read([]):  # Its gaps are known already.
            row = self.timeline.rows(frame.time_s, frame.time_s).start
            if row == len(self.alarms):
                break
            yield Frame(self._drawn(frame, row, size), frame.time_s)

    def _drawn(self, frame: Frame, row: int, size: Size) -> Pixels:
        picture = frame.rgb(size)
        unit = max(1.0, max(size) / 640)
        for box in self.ignored:
            cv2.rectangle(picture, box.rescaled(frame.size, size), _IGNORED, round(unit))
        for region in self.regions.get(int(self.timeline.frames[row]), ()):
            cv2.rectangle(picture, region.box.rescaled(frame.size, size), _ALARM, round(2 * unit))
        alarm = self.alarms[row]
        caption = f"{clock(frame.time_s)}   score {self.timeline.scores[row]:.2f} / {self.threshold:.2f}"
        strip = picture[-round(18 * unit) :]
        np.right_shift(strip, 2, out=strip)
        corner = round(5 * unit), size.height - round(5 * unit)
        text, colour = (f"{caption}   ALARM", _ALARM) if alarm else (caption, _PLAIN)
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.42 * unit, colour, 1, cv2.LINE_AA)
        return picture
