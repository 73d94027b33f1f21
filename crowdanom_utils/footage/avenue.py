"""CUHK Avenue: a station entrance at eye level (Lu, Shi and Jia, ICCV 2013)."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.dataset import Dataset, LabelledClip
from crowdanom_utils.footage.download import Source, fetch, hash_files, unpack
from crowdanom_utils.footage.video import VideoClip
from crowdanom_utils.imaging.arrays import Mask

_SITE = "http://www.cse.cuhk.edu.hk/leojia/projects/detectabnormal"
SOURCES = {
    "Avenue Dataset": Source(
        f"{_SITE}/Avenue_Dataset.zip", "fc9cb8432a11ca79c18aa180c72524011411b69d3b0ff27c8816e41c0de61531"
    ),
    "ground_truth_demo": Source(
        f"{_SITE}/ground_truth_demo.zip", "60fec1728ec8f73a58aad3aeb5729d70a805a47e0b8eb4bf91ab67ef06386d77"
    ),
}
OFFICIAL_VIDEOS = 16, 21


def load_avenue(data: Path | None = None) -> Dataset:
    """From the two archives, from the folders that they unpack to, or by download."""
    videos, truth = (_find(name, source, data) for name, source in SOURCES.items())
    train_files, test_files = (
        sorted((videos / folder).glob("[0-9][0-9].avi")) for folder in ("training_videos", "testing_videos")
    )
    if not (train_files and test_files):
        raise CrowdanomError(f"{videos} lacks its training_videos or testing_videos. Unpack it again.")
    mask_files = [truth / "testing_label_mask" / f"{int(file.stem)}_label.mat" for file in test_files]
    test = []
    for clip, mask_file in zip(map(VideoClip, test_files), mask_files, strict=True):
        anomalous = np.array([mask.any() for mask in _read_masks(mask_file)])
        if len(anomalous) != clip.expected_frames:
            raise CrowdanomError(
                f"{mask_file} has {len(anomalous)} masks for {clip.expected_frames} frames. Unpack it again."
            )
        test.append(LabelledClip(clip, anomalous, partial(_read_masks, mask_file)))
    whole = (len(train_files), len(test_files)) == OFFICIAL_VIDEOS
    note = (
        f"This copy has {len(train_files)} of the 16 training videos and {len(test_files)} of the 21 test "
        "videos, so its figures cannot be compared with published ones."
    )
    return Dataset(
        name="avenue",
        title="CUHK Avenue" if whole else "CUHK Avenue (part)",
        train=tuple(map(VideoClip, train_files)),
        test=tuple(test),
        mask_origin="published",
        fingerprint=hash_files([*train_files, *test_files, *mask_files], also=len(train_files)),
        notes=() if whole else (note,),
    )


def _find(name: str, source: Source, data: Path | None) -> Path:
    """The folder `name`. `data` may be it, its archive, or what holds either, or a neighbour of theirs."""
    if data is None:
        return unpack(fetch(source)) / name
    for place in data, data.parent:
        if (place / name).is_dir():
            return place / name
        if (place / source.filename).is_file():
            return unpack(place / source.filename) / name
    raise CrowdanomError(
        f"There is no {source.filename} or {name} in {data}. Save {source.url} there, "
        "or leave out --data and CROWDANOM_DATA to have it downloaded."
    )


def _read_masks(file: Path) -> Mask:
    try:
        return np.stack(loadmat(file)["volLabel"].ravel()) > 0
    except (OSError, KeyError, ValueError, MatReadError) as error:
        raise CrowdanomError(f"{file}: missing or damaged. Unpack it again.") from error
