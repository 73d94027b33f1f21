"""The test clip, and the frame of it, on which notebooks 02 to 04 show each step."""

from typing import NamedTuple

import numpy as np

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.dataset import Dataset, LabelledClip
from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.saliency.method import HftMethod
from crowdanom_utils.saliency.transform import derivatives


class Sample(NamedTuple):
    labelled: LabelledClip
    images: Floats
    """(frames, 128, 128), in 0-1."""
    frame: int

    def gradients(self, frame: int) -> Floats:
        return derivatives(self.images[frame], self.images[max(frame - 1, 0)])


def sample_of(dataset: Dataset, clip: int = 0, frame: int | None = None) -> Sample:
    """Test clip number `clip`, from 0. Without `frame`, the middle one of its anomalous frames is taken."""
    if clip not in range(len(dataset.test)) or isinstance(clip, float):
        raise CrowdanomError(
            f"clip is {clip!r}, but must be a whole number from 0 to {len(dataset.test) - 1}."
        )
    labelled = dataset.test[clip]
    frames, anomalous = range(1, len(labelled.anomalous)), np.flatnonzero(labelled.anomalous)
    if frame is None:
        candidates = anomalous.tolist() or frames
        frame = max(1, candidates[len(candidates) // 2])
    if frame not in frames:
        raise CrowdanomError(
            f"frame is {frame!r}, but must be None, or a whole number from 1 to {frames[-1]}."
        )
    return Sample(labelled, np.stack([HftMethod().shrink(each) for each in labelled.clip]), int(frame))
