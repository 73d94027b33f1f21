"""Judge the detectors on every camera at once, with one configuration and raw causal scores.

The room and the scenes are read from ../shared/data/cameras, and the rest from --data.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import print_table
from sklearn.metrics import roc_auc_score

from crowdanom_utils import (
    Box,
    CrowdanomWarning,
    Detector,
    Timeline,
    detect_files,
    find_events,
    load_dataset,
    open_clip,
    score_detections,
)
from crowdanom_utils.footage.labelled_folder import read_labels
from crowdanom_utils.imaging.runs import true_runs
from crowdanom_utils.imaging.tracks import box_iou

CAMERAS = Path(__file__).resolve().parents[2] / "shared" / "data" / "cameras"
Rows = Iterator[tuple[str, str]]


def spans_found(labels: list[np.ndarray], scored: list[list]) -> str:
    found = [
        any(frame.alarm for frame in frames[span])
        for anomalous, frames in zip(labels, scored, strict=True)
        for span in true_runs(anomalous)
    ]
    return f"{sum(found)} of {len(found)}"


def data_sets(method: str, data: Path) -> Rows:
    for name in "avenue", "ped2", "ped1", "umn-lawn":
        dataset = load_dataset(name, data)
        detector = Detector.fit(dataset.train, method)
        scored = [list(detector.score(labelled.clip)) for labelled in dataset.test]
        criteria = score_detections(dataset, scored)
        yield f"{dataset.title}: frame AUC", f"{criteria['frame_auc']:.1f}"
        if name == "ped2":
            yield f"{dataset.title}: RBDC", f"{criteria['rbdc']:.1f}"
        yield (
            f"{dataset.title}: spans with an alarm",
            spans_found([t.anomalous for t in dataset.test], scored),
        )
        if name == "umn-lawn":
            timelines = [Timeline(*np.transpose([frame[1:3] for frame in frames])) for frames in scored]
            events = sum(len(find_events(each, each.alarms(detector.threshold))) for each in timelines)
            yield f"{dataset.title}: events", str(events)


def room(method: str) -> Rows:
    folder = CAMERAS / "room"
    detector = Detector.fit(folder / "normal", method)
    staged = open_clip(folder / "staged.mp4")
    labels, scored = read_labels(folder / "labels.csv", [staged]), list(detector.score(staged))
    yield (
        "Room, staged: frame AUC",
        f"{100 * roc_auc_score(labels[0], [frame.score for frame in scored]):.1f}",
    )
    yield "Room, staged: spans with an alarm", spans_found(labels, [scored])
    with TemporaryDirectory() as scratch:
        detector.save(model := Path(scratch, "model"))
        hours = detect_files(model, [folder / "ordinary"], scratch, jobs=None)
    share = sum(hour.alarm_frames for hour in hours) / sum(hour.frames for hour in hours)
    yield "Room, ordinary hours: events an hour", f"{np.mean([len(hour.events) for hour in hours]):.1f}"
    yield "Room, ordinary hours: frames in alarm", f"{share:.1%}"


def scenes(method: str) -> Rows:
    """Quiet is at most 2% of frames in alarm. An alarm is half of them, with a region on the box."""
    passed = []
    for (name, until_s), checks in pd.read_csv(CAMERAS / "scenes/scenes.csv").groupby(
        ["clip", "fit_until_s"]
    ):
        detector = Detector.fit(open_clip(CAMERAS / "scenes" / name, end_s=until_s), method)
        scored = list(detector.score(open_clip(CAMERAS / "scenes" / name, start_s=until_s)))
        for check in checks.itertuples():
            frames = [frame for frame in scored if check.start_s <= frame.time_s <= check.end_s]
            if check.expect == "quiet":
                share = np.mean([frame.alarm for frame in frames])
            else:
                true_box = Box(check.x, check.y, check.width, check.height)
                share = np.mean([is_on(true_box, frame.regions, detector) for frame in frames])
            passed.append(share <= 0.02 if check.expect == "quiet" else share >= 0.5)
            yield f"Scene {Path(name).stem}, should be {check.expect}", f"{share:.0%}"
    yield "Scene checks passed", f"{sum(passed)} of {len(passed)}"


def is_on(true_box: Box, regions: tuple, detector: Detector) -> bool:
    most = detector.size.width * detector.size.height / 2
    alarms = [
        box for box, score, _ in regions if score > detector.threshold and box.width * box.height <= most
    ]
    return bool(box_iou(alarms, [true_box]).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of UCSD, UMN and Avenue")
    parser.add_argument("--method", nargs="+", default=["motion", "fused"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", CrowdanomWarning)
    table: dict[str, dict[str, str]] = {}
    for method in options.method:
        for what, figure in (*data_sets(method, options.data), *room(method), *scenes(method)):
            table.setdefault(what, {"": what})[method] = figure
    note = "Figures on a part of Avenue cannot be compared with published ones."
    note += " The scenes' checks are model-labelled."
    print_table("Every camera, at the default threshold", list(table.values()), note=note)


if __name__ == "__main__":
    main()
