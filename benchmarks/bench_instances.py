"""Frame to labelled instances, against the second paper's stack on whole frames."""

from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import best_seconds, command, data_folder, footage, print_table
from sklearn.base import BaseEstimator

from crowdanom_utils import ArrayClip, instances

PAPERS = Path(__file__).resolve().parents[1] / "runs" / "papers"
EFFORT = 0.15  # enough to find the objects, whose number decides the watershed's and the stack's work


def trained() -> tuple[instances.AttentionUNet, BaseEstimator, BaseEstimator]:
    """The improved U-Net and both stacks that `make papers` left, or else those of a short run."""
    data = data_folder()
    name, options = ("ped2", ["--data", data, "-p", "effort", EFFORT]) if data else ("demo", [])
    with TemporaryDirectory() as scratch:
        folder = PAPERS / name
        if not (folder / "06_stack_classifier/stack-improved.skops").exists():
            folder = Path(scratch) / name
            command(
                "reproduce", "--dataset", name, "--only", "05", "--only", "06", "--out", scratch, *options
            )
        return (
            instances.AttentionUNet.load(folder / "05_unet_watershed/unet-improved.safetensors"),
            instances.load_classifier(folder / "06_stack_classifier/stack.skops"),
            instances.load_classifier(folder / "06_stack_classifier/stack-improved.skops"),
        )


def main() -> None:
    dataset = footage("ped2")
    scene = instances.prepare_footage(dataset)
    network, plain, directions = trained()

    busiest = np.bincount(scene.clips, scene.objects.max(axis=(1, 2))).argmax()
    clip = dataset.test[busiest].clip
    frames = np.flatnonzero(scene.clips == busiest)
    some = [
        instances.pixel_features(scene.frames[k], scene.motion[k], np.arange(instances.SIDE**2))[:, :6]
        for k in frames[:: len(frames) // 8]
    ]
    plain_ms = 1000 * best_seconds(lambda: [plain.predict(features) for features in some]) / len(some)
    rows = [{"way": "the stack on whole frames", "frames": len(some), "ms a frame": round(plain_ms, 1)}]
    longer = ArrayClip(np.tile(clip.to_array(), (10, 1, 1)))
    for name, each, repeats in (("the clip as stored", clip, 3), ("ten times as long, in memory", longer, 1)):
        seconds = best_seconds(
            lambda c=each: deque(instances.label_instances(c, network, directions), 0), repeats=repeats
        )
        fast_ms = 1000 * seconds / each.expected_frames
        rows.append(
            {
                "way": f"labelled instances, {name}",
                "frames": each.expected_frames,
                "ms a frame": round(fast_ms, 1),
                "times faster": round(plain_ms / fast_ms, 1),
            }
        )
    print_table(
        f"Frame to labelled instances: {dataset.title}, {clip.name}",
        rows,
        note="The clip with the most anomalies. Labelling includes reading, flow, U-Net, watershed "
        "and vote; the stack on whole frames is handed its features. Target: 8 ms or less, "
        "and 15 times faster than the stack on whole frames.",
    )


if __name__ == "__main__":
    main()
