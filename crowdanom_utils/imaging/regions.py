"""Boxes, scored regions, and what a detector says about one frame."""

import re
from collections.abc import Iterable
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.imaging.arrays import Floats, Mask, Size


class Box(NamedTuple):
    """A rectangle of whole pixels; (x, y) is its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, for indexing an image."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def rescaled(self, source: Size, target: Size) -> "Box":
        """The smallest box in a picture of size `target` that covers this one in `source`."""
        left = floor(self.x * target.width / source.width)
        top = floor(self.y * target.height / source.height)
        right = ceil((self.x + self.width) * target.width / source.width)
        bottom = ceil((self.y + self.height) * target.height / source.height)
        return Box(left, top, right - left, bottom - top)


def as_boxes(boxes: Any) -> tuple[Box, ...]:
    """Read no box, one or several, each as four numbers or as the text "X,Y,W,H"."""
    several = np.iterable(boxes) and not isinstance(boxes, str) and all(map(np.iterable, boxes))
    return tuple(map(_as_box, boxes if several else [] if boxes is None else [boxes]))


def _as_box(box: Any) -> Box:
    parts = box.split(",") if isinstance(box, str) else list(map(str, box)) if np.iterable(box) else []
    numbers = [int(float(part)) for part in parts if re.fullmatch(r" *[0-9]{1,6}(\.[0-9]*)? *", part)]
    if not len(parts) == len(numbers) == 4 or 0 in numbers[2:]:
        raise CrowdanomError(
            f"{box!r} is no box to ignore. Give X,Y,W,H in pixels from the top left, as in 10,10,160,20."
        )
    return Box(*numbers)


class Region(NamedTuple):
    """A candidate anomaly, in the input's own pixels, with the reason for its score in words."""

    box: Box
    score: float
    cue: str = ""


class Detection(NamedTuple):
    """One frame's verdict. `score` is its best region's, or the method's finite floor without one."""

    score: float
    regions: tuple[Region, ...] = ()


def score_map(regions: Iterable[Region], size: Size, *, floor_score: float) -> Floats:
    """Paint each region's box with its score; where boxes overlap the higher score wins."""
    painted = np.full((size.height, size.width), floor_score)
    for region in sorted(regions, key=lambda region: region.score):
        painted[region.box.slices] = region.score
    return painted


def ignore_mask(boxes: Iterable[Box], size: Size) -> Mask | None:
    """A mask of `size` that is true under `boxes`, or None if there are none."""
    mask = np.zeros((size.height, size.width), dtype=bool)
    for box in boxes:
        if not (0 <= box.x < size.width and 0 <= box.y < size.height):
            raise CrowdanomError(
                f"The ignore box {','.join(map(str, box))} starts outside the {size.width}x{size.height} "
                "frame. Give X,Y,WIDTH,HEIGHT in pixels from the top left."
            )
        mask[box.slices] = True
    if mask.all():
        raise CrowdanomError("The ignore boxes cover the whole frame, which leaves nothing to watch.")
    return mask if mask.any() else None
