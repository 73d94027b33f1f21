"""From a clip to labelled instances: the fast form of the whole improved version."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.clip import Frame
from crowdanom_utils.imaging.arrays import Floats, Integers, Pixels
from crowdanom_utils.instances.directions import DIRECTIONS
from crowdanom_utils.instances.features import FEATURES, pixel_features
from crowdanom_utils.instances.motion import frames_with_motion
from crowdanom_utils.instances.network import AttentionUNet
from crowdanom_utils.instances.processors import one_thread
from crowdanom_utils.instances.watershed import SMALLEST_OBJECT_PX, split_instances

FRAMES_AT_ONCE = 16
WORKERS = 2
VOTERS = 9


class LabelledFrame(NamedTuple):
    """A 128x128 frame, its anomalies numbered from 1, and the direction of each."""

    frame: Pixels
    instances: Integers
    directions: tuple[str, ...]


def label_instances(
    clip: Iterable[Frame], network: AttentionUNet, stack: BaseEstimator
) -> Iterator[LabelledFrame]:
    """Find each frame's anomalies with the U-Net and the watershed, and the direction of each by a vote.

    `stack` is one that has learnt directions. Frames go through it 16 at a time, since a call costs far more
    than a pixel does; no answer depends on a later frame. Two threads label while this one reads ahead.
    """
    if stack.n_features_in_ != FEATURES:
        raise CrowdanomError(
            f"This classifier learnt from {stack.n_features_in_} features, and label_instances makes the "
            f"{FEATURES} of the shipped notebook's stack-improved."
        )
    stream = frames_with_motion(clip)
    waiting: deque[Future[list[LabelledFrame]]] = deque()
    with ThreadPoolExecutor(WORKERS) as workers:
        while chunk := list(islice(stream, FRAMES_AT_ONCE)):
            waiting.append(workers.submit(_label_chunk, chunk, network, stack))
            if len(waiting) > WORKERS:
                yield from waiting.popleft().result()
        for labelled in waiting:
            yield from labelled.result()


@one_thread()
def _label_chunk(
    chunk: list[tuple[Pixels, Floats]], network: AttentionUNet, stack: BaseEstimator
) -> list[LabelledFrame]:
    frames, motion = zip(*chunk, strict=True)
    masks = network.logits(frames, motion) > 0
    instances = [split_instances(mask, min_area_px=SMALLEST_OBJECT_PX) for mask in masks]
    features = [each for row in zip(frames, motion, instances, strict=True) for each in _voters(*row)]
    votes = stack.predict_proba(np.array(features)) if features else np.empty((0, 1))
    winners = iter(stack.classes_[votes.reshape(-1, VOTERS, votes.shape[1]).sum(axis=1).argmax(axis=1)])
    return [
        LabelledFrame(frame, numbers, tuple(DIRECTIONS[next(winners) - 1] for _ in range(numbers.max())))
        for frame, numbers in zip(frames, instances, strict=True)
    ]


def _voters(frame: Pixels, motion: Floats, instances: Integers) -> Iterable[Floats]:
    """The features of nine pixels spread through each object in turn."""
    objects = [np.flatnonzero(instances == number) for number in range(1, instances.max() + 1)]
    places = [pixels[np.arange(1, 2 * VOTERS, 2) * len(pixels) // (2 * VOTERS)] for pixels in objects]
    return pixel_features(frame, motion, np.concatenate(places)) if places else ()
