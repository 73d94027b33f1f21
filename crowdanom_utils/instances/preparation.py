"""Turning a data set into `Footage`."""

from itertools import islice
from math import ceil

import cv2
import numpy as np

from crowdanom_utils.errors import Skipped
from crowdanom_utils.footage.dataset import Dataset, LabelledClip
from crowdanom_utils.imaging.arrays import Integers, Pixels
from crowdanom_utils.imaging.tracks import link_regions
from crowdanom_utils.instances.derived import derive_masks
from crowdanom_utils.instances.directions import travel_directions
from crowdanom_utils.instances.footage import SQUARE, Footage
from crowdanom_utils.instances.motion import frames_with_motion, scene_background

MOST_FRAMES = 2400


def prepare_footage(dataset: Dataset, *, everyone: bool = False) -> Footage:
    """Resize the test clips that have masks, or derive masks where none has (see `derive_masks`).

    Long footage is thinned evenly to at most 2,400 frames, after its motion has been measured.
    """
    derived = dataset.mask_origin == "none"
    # Only in a panic is everyone who moves anomalous.
    if derived and not dataset.name.startswith("umn-"):
        raise Skipped(
            f"The second paper's method learns from masks of anomalies, and {dataset.title} has none."
        )
    labelled = [each for each in dataset.test if derived or each.masks]
    stride = ceil(sum(len(each.anomalous) for each in labelled) / MOST_FRAMES)
    parts = [_clip_arrays(each, stride, everyone) for each in labelled]
    frames, motion, objects, directions = map(np.concatenate, zip(*parts, strict=True))
    return Footage(
        frames,
        motion,
        objects,
        directions,
        clips=np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts]),
        background=scene_background(dataset.train),
        clip_names=tuple(each.clip.name for each in labelled),
        stride=stride,
        mask_origin="derived" if derived else dataset.mask_origin,
    )


def _clip_arrays(labelled: LabelledClip, stride: int, everyone: bool) -> tuple[np.ndarray, ...]:
    kept = islice(frames_with_motion(labelled.clip), 0, None, stride)
    frames, motion = map(np.stack, zip(*kept, strict=True))
    if labelled.masks:
        tracks = labelled.tracks() if labelled.tracks else link_regions(labelled.masks())
        tracks, directions = tracks[::stride], travel_directions(tracks)[::stride]
    else:
        tracks = link_regions(derive_masks(frames, motion, labelled.anomalous[::stride], everyone=everyone))
        own_shape = [_resized(numbers, labelled.clip.size) for numbers in tracks]  # a square distorts angles
        directions = travel_directions(np.stack(own_shape))
    return (
        frames,
        motion.astype(np.float16),
        np.stack([_renumbered(_resized(numbers, SQUARE)) for numbers in tracks]),
        np.stack([_resized(picture, SQUARE) for picture in directions]),
    )


def _resized(labels: Integers, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _renumbered(numbers: Integers) -> Pixels:
    return np.searchsorted(np.union1d([0], numbers[numbers > 0]), numbers).astype(np.uint8)
