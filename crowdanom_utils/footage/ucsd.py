"""The UCSD pedestrian walkways, Ped1 and Ped2 (Mahadevan, Li, Bhalodia and Vasconcelos, CVPR 2010)."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.clip import Clip, check_same_size
from crowdanom_utils.footage.dataset import Dataset, LabelledClip
from crowdanom_utils.footage.download import Source, fetch, hash_files, unpack
from crowdanom_utils.footage.folders import FolderClip, list_names
from crowdanom_utils.footage.pictures import read_pictures
from crowdanom_utils.imaging.arrays import Mask, Size

SOURCE = Source(
    "http://www.svcl.ucsd.edu/projects/anomaly/UCSD_Anomaly_Dataset.tar.gz",
    "2329af326951f5097fdd114c50e853957d3e569493a49d22fc082a9fd791915b",
)
ARCHIVE_ROOT = "UCSD_Anomaly_Dataset.v1p2"
FULL_PED1_MASKS = "UCSDped1_full_masks"
OFFICIAL_FRAMES = {"ped1": 14_000, "ped2": 4_560}
FPS = 10.0
KEY_FRAME_PERIOD = 12


def load_ucsd(name: str, data: Path | None = None) -> Dataset:
    """Ped1 or Ped2, from the archive, from any level of its unpacked folder, or by download."""
    data = data or fetch(SOURCE)
    subset = _find_subset(f"UCSD{name}", data)
    train_folders = sorted(subset.glob("Train/Train[0-9][0-9][0-9]"))
    test_folders = sorted(subset.glob("Test/Test[0-9][0-9][0-9]"))
    label_file = subset / "Test" / f"UCSD{name}.m"
    spans = _read_spans(label_file)
    if not train_folders or len(spans) != len(test_folders):
        raise CrowdanomError(
            f"{subset} has {len(train_folders)} training clips and {len(test_folders)} test clips "
            f"for {len(spans)} lines of labels. Unpack the archive again."
        )
    full_masks = _find_full_masks(subset, data) if name == "ped1" else None

    train = tuple(FolderClip(folder, FPS) for folder in train_folders)
    test, mask_files = [], []
    for folder, clip_spans in zip(test_folders, spans, strict=True):
        clip = FolderClip(folder, FPS)
        mask_folder = (full_masks or folder.parent) / f"{folder.name}_gt"
        masks = _list_masks(mask_folder, clip) if full_masks or mask_folder.is_dir() else []
        read_masks = partial(_read_masks, masks, clip.size) if masks else None
        test.append(LabelledClip(clip, _label_frames(clip_spans, clip), read_masks))
        mask_files += masks

    frame_files = [file for folder in train_folders + test_folders for file in _numbered(folder, ".tif")]
    layout = [clip.expected_frames for clip in train], [(len(t.anomalous), t.masks is None) for t in test]
    title, notes = f"UCSD {name.capitalize()}", []
    if len(frame_files) != OFFICIAL_FRAMES[name]:
        notes.append(
            f"This copy has {len(frame_files)} frames; the official one has {OFFICIAL_FRAMES[name]}."
        )
    if name == "ped1":
        if _is_mpeg4_copy(train[0]):
            title += " (MPEG-4 copy)"
            notes.append("The frames are an MPEG-4 copy, not the originals: they flicker every 12th frame.")
        notes += _ped1_notes(test, full_masks=full_masks is not None)
    return Dataset(
        name=name,
        title=title,
        train=train,
        test=tuple(test),
        mask_origin="published",
        fingerprint=hash_files([label_file, *frame_files, *mask_files], also=layout),
        notes=tuple(notes),
    )


def _find_subset(subset: str, data: Path) -> Path:
    """The folder with Train and Test in it, known by its label file."""
    roots = [folder.parent for folder in (data, *data.parents) if folder.name in ("UCSDped1", "UCSDped2")]
    for base in (data, *roots):
        for folder in (base / ARCHIVE_ROOT / subset, base / subset, base):
            if (folder / "Test" / f"{subset}.m").is_file():
                return folder
    archive = data / SOURCE.filename if data.is_dir() else data
    if archive.is_file() and archive.suffix.lower() != ".avi":
        folder = unpack(archive) / ARCHIVE_ROOT / subset
        if (folder / "Test" / f"{subset}.m").is_file():
            return folder
    raise CrowdanomError(
        f"There is no {subset} in {data}. Name the archive ({SOURCE.url}) or its unpacked folder, "
        "or leave out --data and CROWDANOM_DATA to have it downloaded."
    )


def _find_full_masks(subset: Path, data: Path) -> Path | None:
    """The separate download of masks for all 36 clips, beside the archive or its unpacked folder."""
    places = (data if data.is_dir() else data.parent, *islice(subset.parents, 2))
    return next((place / FULL_PED1_MASKS for place in places if (place / FULL_PED1_MASKS).is_dir()), None)


def _numbered(folder: Path, suffix: str) -> list[Path]:
    """001.tif, 002.tif... (or frame001.bmp...), without the strays. A gap would shift every later label."""
    names = list_names(folder, {suffix}) if folder.is_dir() else []
    for number, name in enumerate(names, start=1):
        if name.removeprefix("frame") != f"{number:03d}{suffix}":
            raise CrowdanomError(f"{folder} has {name} where number {number} belongs. Unpack it again.")
    return [folder / name for name in names]


def _list_masks(folder: Path, clip: FolderClip) -> list[Path]:
    masks = _numbered(folder, ".bmp")
    if len(masks) != clip.expected_frames:
        raise CrowdanomError(
            f"{folder} has {len(masks)} masks for {clip.expected_frames} frames. Unpack it again."
        )
    return masks


def _read_masks(files: Sequence[Path], size: Size) -> Mask:
    masks = np.empty((len(files), size.height, size.width), dtype=bool)
    for mask, file in zip(masks, files, strict=True):
        pixels = next(read_pictures(file))
        check_same_size(Size.of(pixels), size, file)
        mask[:] = np.atleast_3d(pixels)[..., 0] > 0
    return masks


def _read_spans(label_file: Path) -> list[list[tuple[int, int]]]:
    """Each clip's anomalous spans, 1-based and inclusive, from lines like `gt_frame = [5:90, 140:200];`."""
    lines = re.findall(r"gt_frame\s*=\s*\[(.*?)\]", label_file.read_text(encoding="latin-1"))
    return [[(int(first), int(last)) for first, last in re.findall(r"(\d+):(\d+)", line)] for line in lines]


def _label_frames(spans: list[tuple[int, int]], clip: FolderClip) -> Mask:
    anomalous = np.zeros(len(clip.files), dtype=bool)
    for first, last in spans:
        if last > len(anomalous):
            raise CrowdanomError(f"{clip.path} ends before its labelled frame {last}. Unpack it again.")
        anomalous[first - 1 : last] = True
    return anomalous


def _ped1_notes(test: Sequence[LabelledClip], *, full_masks: bool) -> list[str]:
    masked = sum(labelled.masks is not None for labelled in test)
    masks = (
        f"the separate masks for all {masked} test clips, believed to be those of Antić and Ommer. "
        "On some frames they disagree with UCSDped1.m, which gives the frame labels."
        if full_masks
        else f"the official masks, which cover {masked} of the {len(test)} test clips. "
        f"For the rest, put the folder {FULL_PED1_MASKS} beside the archive or its unpacked folder."
    )
    return [
        f"Pixel-level figures use {masks}",
        "Test/Test017/142.tif is damaged in the official archive. Unless it has been mended, the frame "
        "before it takes its place, so that the labels stay aligned.",
        "Test012 jumps at frame 107 in the official archive, and is scored as it is.",
    ]


def _is_mpeg4_copy(clip: Clip) -> bool:
    """Whether the clip was compressed afresh, with a key frame at 0, 12, 24...

    Between key frames the codec copies the still background, and at each one it redraws it, so the share
    of pixels that stay exactly the same drops: to a quarter in the copy, to four fifths in original Ped2.
    """
    frames = np.stack([frame.gray() for frame in islice(clip, 4 * KEY_FRAME_PERIOD + 1)])
    if len(frames) <= KEY_FRAME_PERIOD:
        return False
    unchanged = (frames[1:] == frames[:-1]).mean(axis=(1, 2))
    return bool(unchanged[KEY_FRAME_PERIOD - 1 :: KEY_FRAME_PERIOD].max() < np.median(unchanged) / 2)
