"""The frames that each protocol learns from and tests on. Notebook 06 spells out how they are chosen."""

import numpy as np

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.imaging.arrays import Integers, Pixels

TEST_SHARE = 0.2
FOLDS = 3
SEVERAL_SHARE = 0.05


def frame_splits(
    objects: Pixels, clips: Integers, *, seed: int
) -> dict[str, list[tuple[Integers, Integers]]]:
    """The (train, test) frames of `paper`'s one random split, and of each fold of `unseen-clips`."""
    if clips.max() < 1:
        raise CrowdanomError("Testing on unseen clips needs at least two clips with masks, and there is one.")
    several = np.bincount(clips, objects.max(axis=(1, 2)) > 1) / np.bincount(clips) >= SEVERAL_SHARE
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(several[clips] | ~several.any()))
    tested = max(1, round(TEST_SHARE * len(shuffled)))
    folds = clips % FOLDS
    return {
        "paper": [(np.sort(shuffled[tested:]), np.sort(shuffled[:tested]))],
        "unseen-clips": [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)],
    }
