"""From a saliency map to candidate regions and their four features (section 3.3 of the paper)."""

from typing import NamedTuple

import cv2
import numpy as np

from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.imaging.regions import Box
from crowdanom_utils.saliency.kernels import histogram_entropy

FEATURE_NAMES = ("mean", "variance", "maximum", "entropy")
SMALLEST_AREA = 15
LARGEST_SHARE = 0.25


class Component(NamedTuple):
    """A connected patch of high saliency."""

    box: Box
    motion: float
    """The mean of |It| over its pixels (or its box), with grey levels in 0-1."""
    features: tuple[float, float, float, float]
    """Mean, variance, maximum and entropy of the saliency in its box."""


def find_components(
    saliency: Floats,
    change: Floats,
    *,
    threshold: float = 0.5,
    motion_gate: float = 0.0,
    motion_over_box: bool = False,
) -> list[Component]:
    """The 8-connected patches above `threshold` times the map's maximum that pass the area and motion gates.

    `change` is It, with the shape of `saliency`. The entropy feature counts 256 levels from zero to the
    map's maximum.
    """
    peak = float(saliency.max())
    salient = (saliency > threshold * peak).view(np.uint8)
    span = Box(*cv2.boundingRect(salient))
    if not span.width:
        return []
    # Asking OpenCV for the statistics as well takes several times as long as measuring these few patches.
    count, labels = cv2.connectedComponents(salient[span.slices], connectivity=8)
    speed = np.abs(change[span.slices])
    components = []
    for label in range(1, count):
        inside = (labels == label).view(np.uint8)
        box = Box(*cv2.boundingRect(inside))
        motion = float(speed[box.slices].mean()) if motion_over_box else cv2.mean(speed, inside)[0]
        if motion > motion_gate and SMALLEST_AREA <= cv2.countNonZero(inside) <= LARGEST_SHARE * salient.size:
            box = Box(span.x + box.x, span.y + box.y, box.width, box.height)
            values = saliency[box.slices].astype(np.float32).ravel()
            mean, deviation = (each.item() for each in cv2.meanStdDev(values))
            features = mean, deviation**2, float(values.max()), histogram_entropy(values, 0.0, peak)
            components.append(Component(box, motion, features))
    return components
