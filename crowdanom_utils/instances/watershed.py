"""From a binary mask to separate objects and the paper's grey-level masks. Notebook 05 explains each step."""

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes, find_objects, gaussian_filter
from skimage.measure import label
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.imaging.arrays import Integers, Mask, Pixels

BORDER = 255
MARKER_DEPTH_PX = 0.5
SMALLEST_OBJECT_PX = 12  # anything smaller in a predicted mask is a speck
SMOOTHING_PX = (3, 0.7)  # rows, columns


def split_instances(mask: Mask, *, min_area_px: int = 0) -> Integers:
    """Number the objects of a (height, width) mask from 1, from the top down, parting them at their necks."""
    instances = np.zeros(mask.shape, dtype=np.int32)
    components = label(mask)
    count = 0
    for number, window in enumerate(find_objects(components), start=1):
        inside = components[window] == number
        if inside.sum() >= min_area_px:
            found, renumbered = np.unique(_parts(inside)[inside], return_inverse=True)
            instances[window][inside] = count + 1 + renumbered
            count += len(found)
    return instances


def gray_levels(instances: Integers, levels: np.ndarray | None = None, *, border_width_px: int = 1) -> Pixels:
    """Give object k of n `levels[k - 1]`, or else 255·k/(n+1), and 255 to its border, with another too."""
    if border_width_px < 0:
        raise CrowdanomError(f"The border width is {border_width_px} pixels; give 0 or more.")
    if levels is None:
        count = int(instances.max())
        levels = (255 * np.arange(1, count + 1) / (count + 1)).round().clip(1, BORDER - 1)
    painted = np.append(0, levels).astype(np.uint8)[instances]
    numbers, square = instances.astype(np.float32), np.ones((2 * border_width_px + 1,) * 2, dtype=np.uint8)
    painted[cv2.dilate(numbers, square) != cv2.erode(numbers, square)] = BORDER
    return painted


def _parts(blob: Mask) -> np.ndarray:
    solid = binary_fill_holes(np.pad(blob, 1))
    distance = cv2.distanceTransform(solid.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    distance = gaussian_filter(distance, SMOOTHING_PX, mode="constant") * solid
    relief = np.where(solid, distance + MARKER_DEPTH_PX, 0)
    markers = label(local_maxima(reconstruction((relief - MARKER_DEPTH_PX).clip(min=0), relief)))
    if markers.max() < 2:  # Most blobs are one object, and need no flooding.
        return blob
    return watershed(-distance, markers, mask=solid, connectivity=2)[1:-1, 1:-1]
