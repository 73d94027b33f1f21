"""The fast form of notebook 06's filter banks, for the few pixels of a frame that vote."""

import cv2
import numpy as np
from skimage.morphology import disk

from crowdanom_utils.imaging.arrays import Floats, Integers, Pixels

SIGMAS_PX = (3, 5, 7)
ENTROPY_RADIUS_PX = 3
HEADING_SIGMAS_PX = (2, 5)
FEATURES = 3 + len(SIGMAS_PX) + 3 * len(HEADING_SIGMAS_PX)


def pixel_features(frame: Pixels, motion: Floats, places: Integers) -> Floats:
    """(places, 12): the paper's six features, then six of the motion. `places` index the flattened frame."""
    gray = frame / np.float32(255)
    planes = [gray, *(cv2.GaussianBlur(gray, (0, 0), sigma) for sigma in SIGMAS_PX)]
    columns = [plane.take(places) for plane in planes]
    # Equation 3. One grey level is added so that black has a logarithm.
    optical_density = np.log((frame.take(places) + 1.0) / (frame.mean() + 1))
    columns += [_local_entropy(frame, places), optical_density, *_motion_columns(motion, places)]
    return np.stack(columns, axis=1, dtype=np.float32)


def _local_entropy(frame: Pixels, places: Integers) -> Floats:
    """-Σ p log2 p (equation 2) of the grey levels in a disk round each place. Edges are mirrored."""
    padded = cv2.copyMakeBorder(frame, *[ENTROPY_RADIUS_PX] * 4, cv2.BORDER_REFLECT_101)  # type: ignore[call-overload]
    corners = np.ravel_multi_index(np.unravel_index(places, frame.shape), padded.shape)
    offsets = np.ravel_multi_index(np.nonzero(disk(ENTROPY_RADIUS_PX)), padded.shape)
    levels = np.sort(padded.take(corners[:, None] + offsets).astype(np.int32), axis=1)
    # Equal levels now form runs, and a run's length is that level's count.
    begins = np.flatnonzero(np.diff(levels, axis=1, prepend=-1))
    shares = np.diff(begins, append=levels.size) / len(offsets)
    return np.bincount(begins // len(offsets), -shares * np.log2(shares), len(places)).astype(np.float32)


def _motion_columns(motion: Floats, places: Integers) -> list[Floats]:
    """Heading and speed near each place. Fast pixels weigh most, so a cyclist outvotes walkers."""
    east, south = motion[:2].astype(np.float32)
    weight = east**2 + south**2
    weighted = cv2.merge([east * weight, south * weight, weight])
    columns = []
    for sigma in HEADING_SIGMAS_PX:
        sums = cv2.GaussianBlur(weighted, (0, 0), sigma).reshape(-1, 3)[places]
        velocity = sums[:, :2] / (sums[:, 2:] + 1e-6)
        speed = np.hypot(*velocity.T)
        columns += [*(velocity.T / (speed + 0.05)), speed]
    return columns
