"""The figures that the second paper reports, and ours beside them, with intervals by resampling clips."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from skimage.measure import label

from crowdanom_utils.evaluation import segmentation as criteria
from crowdanom_utils.evaluation.roc import Curve, Estimate, Trials, estimate, roc_curve
from crowdanom_utils.experiments.instances_stack import Answers
from crowdanom_utils.experiments.instances_unet import TrainedUNet
from crowdanom_utils.experiments.run import Run
from crowdanom_utils.imaging.arrays import Integers, Mask, Pixels
from crowdanom_utils.instances.classes import LEVELS
from crowdanom_utils.instances.footage import Footage
from crowdanom_utils.instances.watershed import SMALLEST_OBJECT_PX, split_instances

CONFUSION_MEASURES: dict[str, Callable[[np.ndarray], float]] = {
    "accuracy": criteria.accuracy,
    "one_vs_rest_accuracy": criteria.one_vs_rest_accuracy,
    "precision": criteria.macro_precision,
    "recall": criteria.macro_recall,
    "f1": criteria.macro_f1,
}


def unet_scores(footage: Footage, folds: Sequence[TrainedUNet], *, seed: int = 0) -> dict[str, Estimate]:
    """Dice of the masks and F1 of the instances that the watershed makes of them, pooled over the folds."""
    pixels, objects = np.zeros((2, len(footage.clip_names), 3), dtype=int)
    for fold in folds:
        for index, mask in zip(fold.split.test, fold.test_masks, strict=True):
            truth, instances = footage.objects[index], split_instances(mask, min_area_px=SMALLEST_OBJECT_PX)
            pixels[footage.clips[index]] += criteria.mask_counts(truth > 0, mask)
            objects[footage.clips[index]] += criteria.instance_counts(truth, instances)
    counts = {"dice": pixels, "instance_f1": objects}
    return {name: criteria.pooled(criteria.f1, each, seed=seed) for name, each in counts.items()}


def example_frames(footage: Footage, among: Integers, *, count: int) -> Integers:
    """Frames worth showing: spread evenly through those of `among` with the most objects, up to three."""
    objects = footage.objects[among]
    sizeable = sum((objects == number).sum(axis=(1, 2)) > 4 * SMALLEST_OBJECT_PX for number in (1, 2, 3))
    best = among[sizeable >= np.quantile(sizeable, 0.95, method="lower")]
    return best[np.arange(1, 2 * count, 2) * len(best) // (2 * count)]


def touching_frames(objects: Pixels) -> Mask:
    """For each frame of numbered objects, whether two of them touch."""
    pairs = ((numbers[numbers > 0], label(numbers > 0)[numbers > 0]) for numbers in objects)
    return np.array([np.unique(np.stack(pair), axis=1).shape[1] > pair[1].max(initial=0) for pair in pairs])


def splitting_f1(objects: Iterable[Pixels], split: Callable[[Mask], Integers]) -> Estimate:
    """Instance F1 of `split` when it is given the true binary masks."""
    counts = [criteria.instance_counts(each, split(each > 0)) for each in objects]
    return Estimate(criteria.f1(np.sum(counts, axis=0)))


def class_scores(answers: Answers, *, delta: float, seed: int = 0) -> dict[str, Estimate]:
    """Accuracy, macro scores and losses on the paper's classes. Macro recall is also balanced accuracy."""
    confusions = answers.confusions()
    scores = {name: criteria.pooled(each, confusions, seed=seed) for name, each in CONFUSION_MEASURES.items()}
    return scores | {name: Estimate(loss) for name, loss in _losses(confusions.sum(axis=0), delta).items()}


def class_curves(answers: Answers) -> dict[int, Curve]:
    """The one-against-rest ROC curve of each class that is tested, by the paper's numbers 0-3."""
    return {k - 1: roc_curve(answers.truth == k, answers.probabilities[:, k]) for k in _tested(answers)}


def class_aucs(answers: Answers, *, seed: int = 0) -> dict[str, Estimate]:
    """The areas under `class_curves`."""
    clips = [answers.clips == clip for clip in np.unique(answers.clips)]
    resamples = 200 if len(clips) >= criteria.FEWEST_CLIPS_FOR_AN_INTERVAL else 0
    areas: dict[str, Estimate] = {}
    for k in _tested(answers):
        trials = [Trials.of_frames(answers.probabilities[own, k], answers.truth[own] == k) for own in clips]
        areas |= estimate(trials, {f"class{k - 1}_auc": Curve.auc}, resamples=resamples, seed=seed)
    return areas


def readings_table(readings: Mapping[str, Mapping[str, Answers]], *, delta: float) -> pd.DataFrame:
    """A row for each reading of the experiment, and a column for each reading of its scores."""
    rows = {}
    for reading, answers in readings.items():
        stack, majority = (answers[name].confusions().sum(axis=0) for name in ("stack", "majority"))
        losses = _losses(stack, delta)
        rows[reading] = {
            "plain": criteria.accuracy(stack),
            "balanced": criteria.macro_recall(stack),
            "one-against-rest": criteria.one_vs_rest_accuracy(stack),
            "commonest class": criteria.accuracy(majority),
            **{name: losses[name] for name in ("mse", "mae", "mse_uint8", "mae_uint8")},
        }
    return pd.DataFrame(rows).T.rename_axis("reading").round(1)


def record_scores(
    run: Run, scores: Mapping[tuple[str, str], Mapping[str, Estimate]], name: str
) -> pd.DataFrame:
    """Record estimates, given by (method, protocol) and metric, as headline rows and as the table `name`."""
    for (method, protocol), row in scores.items():
        for metric, value in row.items():
            run.metric(method, protocol, metric, *value)
    rows = {key: {metric: str(value) for metric, value in row.items()} for key, row in scores.items()}
    table = pd.DataFrame(rows).T.fillna("").rename_axis(["method (supervised)", "protocol"])
    if run.dataset.mask_origin == "none":
        table["masks"] = "derived"
    return run.table(table, name)


def _tested(answers: Answers) -> list[int]:
    present = np.unique(answers.truth)
    return present[present > 0].tolist() if len(present) > 1 else []


def _losses(confusion: np.ndarray, delta: float) -> dict[str, float]:
    levels = np.array(LEVELS[-len(confusion) :])
    wrapped = criteria.losses(confusion, levels.astype(np.uint8), delta=delta)
    return criteria.losses(confusion, levels, delta=delta) | {
        f"{name}_uint8": v for name, v in wrapped.items()
    }
