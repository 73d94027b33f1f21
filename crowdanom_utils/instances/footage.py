"""Labelled clips as the 128x128 arrays that the U-Net and the classifiers learn from."""

from dataclasses import dataclass, field

import numpy as np

from crowdanom_utils.imaging.arrays import Floats, Integers, Pixels, Size

SIDE = 128
SQUARE = Size(SIDE, SIDE)
SIZEABLE_PX = 48


@dataclass(frozen=True)
class Footage:
    """Every `stride`-th frame of the labelled clips, end to end. Each picture is 128x128."""

    frames: Pixels = field(repr=False)
    motion: Floats = field(repr=False)
    """(frames, 3, 128, 128), as `frames_with_motion` gives it. It owes nothing to the masks."""
    objects: Pixels = field(repr=False)
    """The true objects, numbered from 1 in each frame: the scene's own, or else the masks' components."""
    directions: Pixels = field(repr=False)
    """On each true object, the direction of its centroid's travel."""
    clips: Integers = field(repr=False)
    """For each frame, the index of its clip in `clip_names`."""
    background: Pixels = field(repr=False)
    """The empty scene, from the normal training clips."""
    clip_names: tuple[str, ...]
    stride: int
    mask_origin: str
    """Whether the masks are "exact", "published" or "derived"."""

    def examples(self, among: Integers, *, count: int) -> Integers:
        """Frames worth showing: spread evenly through those of `among` with the most objects, up to three."""
        objects = self.objects[among]
        sizeable = sum((objects == number).sum(axis=(1, 2)) > SIZEABLE_PX for number in (1, 2, 3))
        best = among[sizeable >= np.quantile(sizeable, 0.95, method="lower")]
        return best[np.arange(1, 2 * count, 2) * len(best) // (2 * count)]
