"""The package's watershed, directions, features, splits, files and criteria for the second paper."""

import os
import pickle

import numpy as np
import pytest
import skops.io
import torch
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy.ndimage import gaussian_filter
from skimage.filters.rank import entropy
from skimage.measure import label
from skimage.morphology import disk
from sklearn import metrics
from sklearn.preprocessing import FunctionTransformer

from crowdanom_utils import instances as package
from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.evaluation import segmentation as criteria
from crowdanom_utils.footage.catalog import load_dataset
from crowdanom_utils.footage.clip import ArrayClip
from crowdanom_utils.instances.derived import derive_masks
from crowdanom_utils.instances.directions import DIRECTIONS, travel_directions
from crowdanom_utils.instances.features import pixel_features
from crowdanom_utils.instances.motion import frames_with_motion
from crowdanom_utils.instances.protocols import frame_splits
from crowdanom_utils.instances.watershed import gray_levels, split_instances


def discs(*circles):
    y, x = np.indices((128, 128))
    return np.any([np.hypot(x - cx, y - cy) <= radius for cx, cy, radius in circles], axis=0)


def sliding_squares(*paths, frames=12, shape=(128, 128)):
    """Numbered 16-pixel squares, each on a path (x, y, step east, step south), and a film of them."""
    texture = gaussian_filter(np.random.default_rng(0).uniform(-300, 700, (16, 16)), 1).clip(130, 255)
    tracks, pixels = np.zeros((frames, *shape), dtype=np.int32), np.full((frames, *shape), 60, dtype=np.uint8)
    for t in range(frames):
        for number, (x, y, east, south) in enumerate(paths, start=1):
            place = t, slice(y + south * t, y + south * t + 16), slice(x + east * t, x + east * t + 16)
            tracks[place], pixels[place] = number, texture
    return tracks, pixels


@pytest.mark.parametrize(("width", "inside", "band"), [(0, 100, 0), (1, 64, 80), (2, 36, 160)])
def test_border_lies_on_both_sides_of_the_edge(width, inside, band):
    bordered = gray_levels(np.pad(np.ones((10, 10), dtype=int), 5), border_width_px=width)
    assert ((bordered == 128).sum(), (bordered == 255).sum()) == (inside, band)


@pytest.mark.parametrize(
    ("circles", "levels"),
    [
        ([(60, 60, 9)], [128]),
        ([(30, 30, 9), (90, 90, 6)], [85, 170]),
        ([(50, 60, 10), (67, 61, 10)], [85, 170]),
        ([(60, 50, 12), (60, 71, 12)], [85, 170]),
        ([(50, 60, 16), (71, 62, 7)], [85, 170]),
        ([(30, 60, 10), (47, 61, 10), (64, 62, 10)], [64, 128, 191]),
    ],
)
def test_objects_get_the_papers_gray_levels_even_where_they_touch(circles, levels):
    painted = gray_levels(split_instances(discs(*circles)))
    assert np.unique(painted).tolist() == [0, *levels, 255]
    assert sorted(painted[y, x] for x, y, _ in circles) == levels
    assert label((painted > 0) & (painted < 255)).max() == len(circles), "a border runs between them"


def test_empty_and_full_masks():
    empty = split_instances(np.zeros((128, 128), dtype=bool))
    assert not empty.any() and not gray_levels(empty).any()
    assert (split_instances(np.ones((128, 128), dtype=bool)) == 1).all()


def test_more_objects_than_gray_levels():
    mask = np.zeros((128, 128), dtype=bool)
    mask[::7, ::7] = True
    instances = split_instances(mask)
    levels = gray_levels(instances, border_width_px=0)[mask]
    assert instances.max() == 361
    assert (levels.min(), levels.max()) == (1, 254)
    assert not split_instances(mask, min_area_px=2).any()


@given(arrays(bool, (14, 20)))
def test_every_mask_pixel_joins_one_instance_and_no_number_is_skipped(mask):
    instances = split_instances(mask)
    assert np.array_equal(instances > 0, mask)
    assert np.unique(instances[mask]).tolist() == list(range(1, instances.max() + 1))


def test_a_negative_border_is_refused():
    with pytest.raises(CrowdanomError, match="-1 pixels"):
        gray_levels(discs((60, 60, 9)), border_width_px=-1)


def test_direction_is_the_centroids_travel():
    tracks, _ = sliding_squares(
        (0, 0, 2, 1), (100, 30, -2, 0), (5, 50, 0, 1), (50, 100, 1, -2), (100, 100, 0, 0)
    )
    directions = travel_directions(tracks)
    assert np.array_equal(directions, tracks), f"the five squares go {DIRECTIONS}"
    assert not travel_directions(np.zeros((3, 8, 8), dtype=int)).any()


def test_motion_has_the_right_sign_and_units_and_needs_no_later_frame():
    _, pixels = sliding_squares((10, 20, 2, 0), (120, 90, 0, -2), shape=(128, 192))
    motion = [planes for _, planes in frames_with_motion(ArrayClip(pixels))]
    assert motion[-1][:2, 28, 40 * 2 // 3] == pytest.approx([2, 0], abs=0.4)
    assert motion[-1][:2, 76, 128 * 2 // 3] == pytest.approx([0, -2], abs=0.4)
    assert not motion[0].any()
    assert np.array_equal([planes for _, planes in frames_with_motion(ArrayClip(pixels[:5]))], motion[:5])


def test_derived_masks_hold_one_runner_for_each_direction_or_everyone():
    runners = (2, 5, 3, 0), (2, 30, 3, 0), (110, 60, -3, 0), (5, 58, 0, 3)
    tracks, pixels = sliding_squares(*runners, (100, 100, 0, 0), frames=18)
    frames, motion = map(np.stack, zip(*frames_with_motion(ArrayClip(pixels)), strict=True))
    panic = np.arange(18) >= 3
    one_each, everyone = (derive_masks(frames, motion, panic, everyone=each) for each in (False, True))
    assert not one_each[~panic].any()
    assert np.unique(tracks[one_each & (tracks > 0)]).tolist() in ([1, 3, 4], [2, 3, 4])
    assert np.array_equal(everyone[panic], ((tracks > 0) & (tracks < 5))[panic])


def test_features_match_scipy_and_scikit_image():
    frame = np.random.default_rng(0).integers(0, 12, (40, 50), dtype=np.uint8) * 23
    expected = [
        frame / 255,
        *(gaussian_filter(frame / 255, sigma, mode="mirror") for sigma in (3, 5, 7)),
        entropy(np.pad(frame, 3, mode="reflect"), disk(3))[3:-3, 3:-3],
        np.log((frame + 1.0) / (frame.mean() + 1)),
    ]
    places = np.random.default_rng(1).permutation(frame.size)
    features = pixel_features(frame, np.zeros((3, 40, 50)), places)[:, :6]
    assert np.allclose(features, np.stack(expected, -1).reshape(-1, 6)[places], atol=1e-4)


@pytest.mark.parametrize("level", [0, 255])
def test_features_of_a_blank_frame_are_finite(level):
    frame = np.full((128, 128), level, dtype=np.uint8)
    features = pixel_features(frame, np.zeros((3, 128, 128)), np.arange(200))
    assert np.allclose(features, [level / 255] * 4 + [0] * 8, atol=1e-5)


@pytest.mark.parametrize(("count", "folds"), [(2, 2), (3, 3), (12, 3), (36, 3)])
def test_no_clip_is_on_both_sides_of_an_unseen_clips_fold(count, folds):
    clips = np.repeat(np.arange(count), np.random.default_rng(0).integers(1, 9, count))
    found = frame_splits(np.ones((len(clips), 1, 1)), clips, seed=0)["unseen-clips"]
    assert len(found) == folds
    for train, test in found:
        assert not set(clips[train]) & set(clips[test])
        assert len(train) + len(test) == len(clips)
    assert sorted(np.concatenate([test for _, test in found])) == list(range(len(clips)))


def test_paper_protocol_splits_the_frames_of_clips_with_several_anomalies():
    clips, objects = np.repeat([0, 1, 2], 50), np.ones((150, 1, 1), dtype=np.uint8)
    assert sum(map(len, frame_splits(objects, clips, seed=0)["paper"][0])) == 150
    objects[[0, *range(60, 70)]] = 2
    ((train, test),) = frame_splits(objects, clips, seed=0)["paper"]
    assert (len(train), len(test)) == (40, 10)
    assert sorted([*train, *test]) == list(range(50, 100))


def test_one_clip_is_refused():
    with pytest.raises(CrowdanomError, match="two clips"):
        frame_splits(np.ones((9, 1, 1)), np.zeros(9, dtype=int), seed=0)


def test_ped2_clips_with_several_anomalies(real_data):
    tested = load_dataset("ped2", real_data).test
    counts = [[label(mask).max() for mask in each.masks()[::2]] for each in tested]
    clips = np.repeat(np.arange(12), list(map(len, counts)))
    ((train, _),) = frame_splits(np.concatenate(counts)[:, None, None], clips, seed=0)["paper"]
    assert (np.unique(clips[train]) + 1).tolist() == [3, 4, 6, 7, 8, 9, 11]


@pytest.mark.parametrize("name", ["mps", "cuda", "cuda:1", "gpu", None])
def test_a_device_is_used_only_if_it_is_there(name, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(CrowdanomError, match=f"no device {name!r} here; set device to cpu.$"):
        package.find_device(name)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert [package.find_device(each).type for each in ("cpu", "mps")] == ["cpu", "mps"]


def test_each_job_has_one_thread_and_the_caller_keeps_its_own():
    def threads():
        torch.ones(500, 500).sum()
        return torch.get_num_threads()

    before = threads()
    assert package.side_by_side(threads, [()] * 4) == [1] * 4
    assert threads() == before


def test_a_file_that_names_a_function_is_refused(tmp_path):
    skops.io.dump(FunctionTransformer(os.getcwd), tmp_path / "model")
    with pytest.raises(CrowdanomError, match="not loaded"):
        package.load_classifier(tmp_path / "model")


@pytest.mark.parametrize("load", [package.load_classifier, package.AttentionUNet.load])
@pytest.mark.parametrize("content", [None, b"", pickle.dumps({"weights": 1})])
def test_missing_empty_and_pickled_files_give_one_line(load, content, tmp_path):
    if content is not None:
        (tmp_path / "model").write_bytes(content)
    with pytest.raises(CrowdanomError, match="model is missing, damaged"):
        load(tmp_path / "model")


def test_saved_masks_serve_only_the_parameters_that_made_them(tmp_path):
    path, mask = tmp_path / "masks.npz", discs((60, 60, 9))
    assert package.load_masks(path, made_with=("abc", 0)) is None
    package.save_masks(path, {"unet": mask}, made_with=("abc", 0))
    assert np.array_equal(package.load_masks(path, made_with=("abc", 0))["unet"], mask)
    assert package.load_masks(path, made_with=("abc", 1)) is None
    path.write_bytes(path.read_bytes()[:100])
    assert package.load_masks(path, made_with=("abc", 0)) is None


def test_dice_and_instance_f1_by_hand():
    truth = np.array([[1, 1, 1, 0, 2, 2, 0, 0, 7, 7]])
    found = np.array([[0, 5, 5, 0, 3, 0, 0, 4, 4, 4]])  # IoU 2/3, exactly 1/2, and 2/3
    assert criteria.instance_counts(truth, found).tolist() == [2, 3, 3]
    assert criteria.instance_counts(truth, truth > 0).tolist() == [0, 3, 1]
    assert criteria.instance_counts(0 * truth, 0 * truth).tolist() == [0, 0, 0]
    assert criteria.f1(criteria.mask_counts(truth > 0, found > 0)) == pytest.approx(100 * 10 / 13)


def test_class_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    truth, predicted = random.choice(4, 500, p=[0.1, 0.2, 0.1, 0.6]), random.integers(1, 4, 500)
    confusion = metrics.confusion_matrix(truth, predicted)
    expected = metrics.precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)[:3]
    ours = [
        measure(confusion) for measure in (criteria.macro_precision, criteria.macro_recall, criteria.macro_f1)
    ]
    assert ours == pytest.approx(100 * np.array(expected))
    assert criteria.accuracy(confusion) == pytest.approx(100 * np.mean(truth == predicted))
    each = [np.mean((truth == k) == (predicted == k)) for k in range(4)]
    assert criteria.one_vs_rest_accuracy(confusion) == pytest.approx(100 * np.mean(each))


def test_losses_by_hand_and_in_uint8():
    confusion, levels = np.array([[3, 0], [1, 0]]), np.array([85, 170])  # one pixel in four: 85 for 170
    assert criteria.losses(confusion, levels, delta=2) == {"mse": 85**2 / 4, "mae": 85 / 4, "huber": 168 / 4}
    assert criteria.losses(confusion, levels, delta=100)["huber"] == 85**2 / 8
    wrapped = criteria.losses(confusion, levels.astype(np.uint8), delta=2)
    assert (wrapped["mae"], wrapped["mse"]) == (171 / 4, 57 / 4)


def test_interval_comes_from_the_clips_that_were_tested():
    counts = np.array([[0, 10, 10], [5, 10, 10], [10, 10, 10], [0, 0, 0]])
    value, low, high = criteria.pooled(criteria.f1, counts)
    assert value == 50 and low < 20 and high > 80
    assert criteria.pooled(criteria.f1, counts[1:]) == (75, None, None)
