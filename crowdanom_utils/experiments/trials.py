"""A detector fitted on a data set's normal clips and scored on its test clips."""

from time import perf_counter
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from crowdanom_utils.detectors.detector import Detector, ScoredFrame
from crowdanom_utils.detectors.method import Learnt, Method
from crowdanom_utils.experiments.scoring import Evaluation, score_detections
from crowdanom_utils.footage.clip import Clip
from crowdanom_utils.footage.dataset import Dataset


class Trial(NamedTuple):
    """A fitted detector, its results for each frame of each test clip, and the criteria."""

    detector: Detector
    frames: list[list[ScoredFrame]]
    evaluation: Evaluation


def fit_and_score(dataset: Dataset, method: str | Method, *, seed: int = 0) -> Trial:
    """Fit on the training clips alone, then score each test clip by itself, frame by frame."""
    detector = Detector.fit(dataset.train, method)
    frames = [list(detector.score(labelled.clip)) for labelled in dataset.test]
    return Trial(detector, frames, score_detections(dataset, frames, seed=seed))


def frames_per_s(method: Method, learnt: Learnt, clip: Clip) -> float:
    """The speed of reading and scoring one clip on one core, once everything is loaded."""
    list(method.judge(learnt, method.observe(clip)))
    with threadpool_limits(1):
        started = perf_counter()
        frames = sum(1 for _ in method.judge(learnt, method.observe(clip)))
        return frames / (perf_counter() - started)
