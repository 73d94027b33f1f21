"""The cells of notebooks 05 and 06: they learn, repeat, keep to their folds, and follow a reader's edits."""

import dataclasses
import io
from contextlib import redirect_stdout
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import torch
from skimage.measure import label

from crowdanom_utils import ArrayClip, CrowdanomError, Run, instances
from crowdanom_utils.evaluation.segmentation import accuracy, f1, instance_counts, mask_counts
from crowdanom_utils.experiments.notebook_files import NOTEBOOKS
from crowdanom_utils.instances import preparation

QUICK = {"effort": 0.02, "pixels": 600}


def run_cells(number, out, *, scene=None, edit=None, until=None, **parameters):
    """Run a notebook's cells here, up to the one that holds `until`, with `edit` = (old, new) made in one."""
    (path,) = NOTEBOOKS.glob(f"{number}_*.ipynb")
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert not edit or sum(cell.source.count(edit[0]) for cell in cells) == 1
    names = {"__name__": "__main__"}
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as printed:
        patch.setattr(Run, "figure", lambda _run, figure, *_, **__: plt.close(figure))
        if scene:
            patch.setattr("crowdanom_utils.experiments.run.load_dataset", lambda *_: scene)
        for cell in cells:
            tags = cell.metadata.get("tags", ())
            if "solution" not in tags:
                exec(cell.source.replace(*edit) if edit else cell.source, names)
            if "parameters" in tags:
                names.update(QUICK | parameters, out=out)
            if until and until in cell.source:
                break
    return SimpleNamespace(**names, printed=printed.getvalue(), variables=names)


@pytest.fixture(scope="module")
def scene(demo):
    """A cyclist, a cart, and two pairs that touch."""
    return dataclasses.replace(demo, train=demo.train[:2], test=tuple(demo.test[k] for k in (0, 1, 3, 8)))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def unet(scene, out):
    return run_cells("05", out, scene=scene)


@pytest.fixture(scope="module")
def stack(scene, out, unet):
    return run_cells("06", out, scene=scene)


@pytest.fixture(scope="module")
def footage(unet):
    return unet.footage


def trained(unet, new_network, draw_batch, frames, steps):
    torch.manual_seed(0)
    network = new_network()
    with instances.one_thread():
        return network, unet.train(network, draw_batch, frames, steps, lambda: None)


@pytest.fixture(scope="module")
def network(unet, footage):
    """An improved U-Net that has not seen the first clip."""
    return trained(unet, unet.ImprovedUNet, unet.altered_windows, np.flatnonzero(footage.clips > 0), 150)[0]


def test_unedited_cells_agree_with_the_package(unet, stack):
    assert [each.printed.count("the package agree") for each in (unet, stack)] == [3, 5]
    assert "differ" not in unet.printed + stack.printed


def test_improved_unet_finds_an_unseen_cyclist(unet, footage, network):
    unseen = np.flatnonzero(footage.clips == 0)
    assert f1(mask_counts(unet.masks[unseen], unet.mark(network, unet.judge_improved, unseen))) > 65


def test_plain_unet_learns_and_its_gates_have_a_say(unet):
    chosen = unet.anomalous[[20]]
    network, losses = trained(unet, unet.UNet, unet.whole_frames, chosen, 40)
    assert losses[-1] < 0.7 * losses[0]
    inputs = torch.from_numpy(unet.plain_inputs(chosen))
    assert inputs.shape == (1, 1, 128, 128) and 0 <= inputs.min() < inputs.max() <= 1
    logits = network(inputs)
    assert [gate.alpha.shape[-1] for gate in network.gates] == [32, 64, 128]
    for gate in network.gates:
        gate.psi.bias.data.fill_(-1e3)
    assert not torch.allclose(network(inputs), logits, atol=0.1)


def test_training_repeats_on_any_number_of_cores_and_ignores_the_tested_masks(unet, monkeypatch):
    masks = unet.masks.copy()
    masks[unet.folds["fold-1"][1]] = True
    monkeypatch.setitem(unet.variables, "masks", masks)
    monkeypatch.setitem(unet.variables, "mark", lambda *_: None)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    _, losses, _ = unet.train_on_each_split(unet.ImprovedUNet, unet.altered_windows, None)
    same = [losses[fold].equals(unet.improved_losses[fold]) for fold in unet.folds]
    assert same == [True, False, False], "only the folds that learn from the changed masks may change"


def test_training_stays_on_the_cpu_beside_an_accelerator(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert run_cells("05", tmp_path, until="trainer =").trainer.type == "cpu"
    assert run_cells("05", tmp_path, until="trainer =", device="mps").trainer.type == "mps"


@pytest.mark.parametrize(
    ("number", "name", "value"),
    [
        ("05", "effort", 0),
        ("05", "effort", "high"),
        ("05", "device", "gpu"),
        ("06", "effort", None),
        ("06", "pixels", 0),
        ("06", "pixels", "all"),
    ],
)
def test_a_bad_parameter_is_named(number, name, value, tmp_path):
    with pytest.raises(CrowdanomError, match=f"{name} (is )?{value!r}"):
        run_cells(number, tmp_path, **{name: value})


def test_no_true_mask_enters_the_frames_or_the_motion(scene, footage):
    blind = dataclasses.replace(scene.test[0], masks=lambda: ~scene.test[0].masks(), tracks=None)
    other = preparation.prepare_footage(dataclasses.replace(scene, test=(blind,)))
    assert np.array_equal(other.motion, footage.motion[footage.clips == 0])
    assert np.array_equal(other.frames, footage.frames[footage.clips == 0])


def test_long_footage_is_thinned_with_its_masks_and_motion(scene, footage, monkeypatch):
    monkeypatch.setattr(preparation, "MOST_FRAMES", 30)
    thin = preparation.prepare_footage(dataclasses.replace(scene, test=scene.test[:1]))
    assert thin.stride == 3
    for name in ("frames", "motion", "objects", "directions"):
        assert np.array_equal(getattr(thin, name), getattr(footage, name)[footage.clips == 0][::3])


def test_watershed_beats_connected_components_only_where_objects_touch(unet, footage):
    def gain(frames):
        parted, whole = (
            f1(sum(instance_counts(truth, split(truth > 0)) for truth in footage.objects[frames]))
            for split in (unet.split_objects, label)
        )
        return parted - whole

    assert unet.touching.sum() > 20
    assert gain(unet.anomalous[unet.touching]) > 5
    assert gain(unet.anomalous[~unet.touching]) <= 0


def test_the_frames_shown_hold_their_lessons(unet, stack):
    for _, blob in unet.close_ups:
        assert [unet.split_objects(blob, depth).max() for depth in (0.5, unet.deepest)] == [2, 1]
    assert len({tuple(np.unique(stack.classes[index])) for index in stack.shown}) > 1


def test_classes_follow_the_order_or_the_heading(stack, monkeypatch):
    objects, motion = np.zeros((1, 128, 128), dtype=int), np.zeros((1, 3, 128, 128))
    objects[0, 21:40, 81:100], objects[0, 81:100, 21:40] = 1, 2
    motion[0, 1, :64], motion[0, 0, 64:] = 1, -1
    monkeypatch.setitem(stack.variables, "footage", SimpleNamespace(motion=motion))
    for by_heading, levels in ((False, [85, 170]), (True, [170, 128])):
        monkeypatch.setitem(stack.variables, "by_heading", by_heading)
        (classes,) = stack.class_maps(objects)
        assert stack.LEVELS[classes[[30, 90, 30, 0], [90, 30, 99, 0]]].tolist() == [*levels, 255, 0]
        assert not stack.class_maps(0 * objects).any()


def test_direction_is_scored_on_every_true_pixel_and_beats_guessing(stack, footage):
    answers = stack.directions["unseen-clips"]
    learnt, flow, majority = (answers[k].confusions() for k in ("stack-improved", "flow-heading", "majority"))
    assert learnt.sum(axis=(1, 2)).tolist() == [stack.masks[footage.clips == k].sum() for k in range(4)]
    assert min(accuracy(learnt.sum(axis=0)), accuracy(flow.sum(axis=0))) > 85 > accuracy(majority.sum(axis=0))


def test_readings_change_what_they_name(stack):
    table, tried = stack.by_reading, stack.tried
    assert table.loc["border of 3 pixels", "commonest class"] > table.loc["paper", "commonest class"] + 10
    assert [len(tried[k]["stack"].confusions()[0]) for k in ("all clips", "background as a class")] == [4, 5]
    assert table.loc["test on the training pixels", "balanced"] > table.loc["paper", "balanced"]
    assert len(set(tried["one clip"]["stack"].clips)) == 1


def test_rare_and_single_classes(stack):
    features = np.random.default_rng(0).random((60, 6))
    for classes, known in (([1] * 30 + [4] * 29 + [2], [1, 4]), ([3] * 60, [3])):
        assert stack.fit(stack.classifiers["stack"], features, np.array(classes)).classes_.tolist() == known


def test_classifiers_survive_their_files(stack, tmp_path):
    features = stack.features_of(stack.training_pixels, stack.filter_bank)
    for answers in stack.answers["paper"].values():
        instances.save_classifier(answers.fitted[0], tmp_path / "model")
        loaded = instances.load_classifier(tmp_path / "model")
        assert np.array_equal(loaded.predict_proba(features), answers.fitted[0].predict_proba(features))


def test_a_saved_network_turns_a_clip_into_labelled_instances(scene, footage, network, stack, tmp_path):
    instances.save_network(network, tmp_path / "unet", background=footage.background, improved=True)
    loaded, clip = instances.AttentionUNet.load(tmp_path / "unet"), scene.test[0].clip
    assert np.array_equal(loaded.background, footage.background)
    voter = stack.directions["unseen-clips"]["stack-improved"].fitted[0]
    found = list(instances.label_instances(clip, loaded, voter))
    pairs = zip(footage.objects[footage.clips == 0], found, strict=True)
    assert f1(sum(instance_counts(truth, each.instances) for truth, each in pairs)) > 60
    ways = [way for each in found for way in each.directions]
    assert ways.count("east") > 0.8 * len(ways)
    empty = ArrayClip(footage.background[None])
    assert [each.directions for each in instances.label_instances(empty, loaded, voter)] == [()]
    with pytest.raises(CrowdanomError, match="learnt from 6 features"):
        next(instances.label_instances(clip, loaded, stack.stack))


def test_another_base_learner_changes_the_stacks_scores_alone(scene, out, stack):
    edit = "RandomForestClassifier(n_estimators=80, random_state=42)", "AdaBoostClassifier(random_state=0)"
    edited = run_cells("06", out, scene=scene, edit=edit, until='"stack_scores"')
    changed = (edited.table != stack.table)[["accuracy", "f1"]].any(axis=1)
    assert changed[changed].index.tolist() == [("stack", "paper"), ("stack", "unseen-clips")]


def test_another_filter_changes_the_scores_and_is_told_in_sentences(scene, out, stack):
    edit = '    bank["entropy"] =', '    bank["edges"] = cv2.Laplacian(gray, -1)[at]\n    bank["entropy"] ='
    edited = run_cells("06", out, scene=scene, edit=edit)
    assert edited.table.loc[("stack", "paper"), "f1"] != stack.table.loc[("stack", "paper"), "f1"]
    assert "The features: this notebook's has shape" in edited.printed
    assert "its fast form cannot use them" in edited.printed


def test_other_layers_are_trained_and_told_in_a_sentence(scene, tmp_path, unet):
    edited = run_cells("05", tmp_path, scene=scene, edit=("(16, 24, 32, 48)", "(8, 16, 24)"))
    assert edited.plain_losses.equals(unet.plain_losses)
    assert not edited.improved_losses.equals(unet.improved_losses)
    assert edited.printed.count("layers now differ from the package's") == 1


def test_without_a_run_of_05_that_fits_06_makes_one_and_overwrites_nothing(tmp_path, capsys):
    theirs = tmp_path / "demo/05_unet_watershed/masks.npz"
    instances.save_masks(theirs, {}, made_with=("other parameters",))
    before = theirs.read_bytes()
    alone = run_cells("06", tmp_path, until="def files_of_05", effort=0.005, pixels=100)
    assert alone.unet_masks["unet"].shape == alone.masks.shape and len(alone.networks) == 3
    assert "05_unet_watershed has not been run with these parameters" in capsys.readouterr().err
    assert theirs.read_bytes() == before
