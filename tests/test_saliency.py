"""The fast HFT + GMM method against its equations, as the notebooks write them."""

from itertools import islice

import numpy as np
import pytest
from notebook_method import plain_hft
from scipy.ndimage import gaussian_filter
from sklearn.mixture import GaussianMixture

from crowdanom_utils.detectors.detector import Detector
from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.experiments.scoring import score_detections
from crowdanom_utils.footage.catalog import load_dataset
from crowdanom_utils.footage.clip import ArrayClip, Frame
from crowdanom_utils.imaging.regions import Box
from crowdanom_utils.saliency import derivatives, find_components, gaussian_blur, hft, sample_of
from crowdanom_utils.saliency.kernels import histogram_entropy
from crowdanom_utils.saliency.method import SIZE, HftMethod, feature_table
from crowdanom_utils.saliency.mixture import FLOOR_SCORE, best_mixture, fit_mixtures
from crowdanom_utils.saliency.scales import spectral_residual

NOISE = np.random.default_rng(0).normal(size=(4, 128, 128))


@pytest.fixture(scope="module")
def plain():
    return plain_hft()


@pytest.fixture(scope="module")
def pixels(demo):
    return demo.test[4].clip.to_array()[20:44]


@pytest.fixture(scope="module")
def learnt(demo):
    method = HftMethod(mixture_size=3)
    return method.learn([list(method.observe(demo.train[0]))])


def verdicts(learnt, pixels, ignored=None):
    method = HftMethod()
    return list(method.judge(learnt, method.observe(ArrayClip(pixels), ignored)))


@pytest.mark.parametrize("axis", [(1, 1, 1), (0, 0, 1), (0.3, -2, 1)])
@pytest.mark.parametrize("sign", [1, -1])
def test_transform_equals_the_brute_force_quaternion_sum(plain, axis, sign):
    rho = np.array([0, *axis]) / np.linalg.norm(axis)
    fast, slow = hft(NOISE, axis=axis, inverse=sign < 0), plain.hft(NOISE, rho, inverse=sign < 0)
    np.testing.assert_allclose(fast, slow, atol=1e-5)
    # Every u and every v comes up once.
    for u, v in [(0, 0), (64, 64), *enumerate(np.random.default_rng(1).permutation(128))]:
        assert fast[:, v, u] == pytest.approx(plain.hft_at(NOISE, u, v, sign * rho), abs=1e-5)


@pytest.mark.parametrize("sigma", [0, 0.5, 2.56, 6.4, 8, 64, 128])
def test_blur_equals_scipy(sigma):
    expected = gaussian_filter(NOISE[0], sigma, mode="constant")
    np.testing.assert_allclose(gaussian_blur(NOISE[0], sigma), expected, atol=1e-6 if sigma < 7 else 1e-4)


@pytest.mark.parametrize(
    "step", [hft, HftMethod().best_map, lambda a: gaussian_blur(a[0], 1), lambda a: derivatives(a[0], a[1])]
)
def test_other_sizes_never_reach_the_compiled_loops(step):
    with pytest.raises(CrowdanomError, match="128"):
        step(np.zeros((4, 64, 64)))


@pytest.mark.parametrize("shape", [(240, 360), (158, 238), (128, 193), (576, 720), (599, 799), (100, 300)])
def test_shrinking_equals_opencvs(shape):
    frame = Frame(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8), 0)
    gaps = np.abs(np.rint(255 * HftMethod().shrink(frame)) - frame.gray(SIZE))
    assert gaps.max() <= 1 and gaps.mean() < 0.002  # A mean that ends in .5 may round either way.


@pytest.mark.parametrize("log_amplitude", [False, True])
def test_every_scale_equals_the_notebooks(pixels, log_amplitude):
    plain = plain_hft()
    if log_amplitude:
        blur = plain.blur_amplitude
        plain.blur_amplitude = lambda amplitude, sigma: np.expm1(blur(np.log1p(amplitude), sigma))
    previous, image = ArrayClip(pixels[:2]).to_array(SIZE) / 255
    maps = HftMethod(log_amplitude=log_amplitude).scale_maps(derivatives(image, previous))
    for fast, slow in zip(maps, plain.scale_maps(plain.derivatives(image, previous)), strict=True):
        np.testing.assert_allclose(fast, slow, atol=2e-4 * slow.max())


def test_pipeline_equals_the_notebooks(plain, pixels):
    small = ArrayClip(pixels).to_array(SIZE)
    observed = list(HftMethod(motion_gate=0.1).observe(ArrayClip(small)))
    assert sum(map(len, observed)) > 20
    for components, previous, image in zip(observed[1:], small[:-1] / 255, small[1:] / 255, strict=True):
        expected = {row["box"]: row for row in plain.observe(image, previous) if row["motion"] > 0.1}
        assert sorted(each.box for each in components) == sorted(expected)
        for box, motion, features in components:
            wanted = [expected[box][name] for name in ("motion", "mean", "variance", "maximum", "entropy")]
            np.testing.assert_allclose([motion, *features], wanted, rtol=2e-3)


def test_spectral_residual_finds_a_dot_among_stripes():
    gradients = 0.001 * NOISE[:3] + 0.05 * np.cos(np.arange(128) * np.pi / 8)
    gradients[:, 40, 90] += 0.1
    assert spectral_residual(gradients).argmax() == 40 * 128 + 90


def test_entropy_of_hand_worked_histograms():
    cases = {(0, 0, 0, 0): 0, (0, 0, 1, 1): 1, (0, 0, 0.5, 1): 1.5, tuple(np.arange(256) / 255): 8}
    for values, bits in cases.items():
        assert histogram_entropy(np.float32(values), 0.0, 1.0) == pytest.approx(bits)


def test_threshold_connectivity_and_gates():
    saliency, change = np.zeros((128, 128), np.float32), np.full((128, 128), -0.1, np.float32)
    saliency[0:3, 0:3] = saliency[3:5, 3:6] = 1  # 15 pixels that touch by a corner
    saliency[10:12, 0:7] = 1  # 14 pixels
    saliency[20:30, 0:10] = 0.5  # not above half the maximum
    saliency[40:50, 0:10], change[40:50, 0:10] = 1, 0.01  # too still
    saliency[60:125, 60:125] = 1  # over a quarter of the frame
    (component,) = find_components(saliency, change, motion_gate=0.05)
    assert component.box == Box(0, 0, 6, 5)
    assert (component.motion, *component.features) == pytest.approx((0.1, 0.5, 0.25, 1, 1))


def test_bic_finds_three_clusters_and_the_density_is_scikit_learns():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(600, 4)) + np.repeat(10 * np.eye(4)[:3], 200, axis=0)) * [1e-4, 1e-9, 1, 9]
    mixture = best_mixture(features, sizes=range(2, 7))
    standard = mixture.standardise(features)
    reference = GaussianMixture(3, init_params="k-means++", random_state=0).fit(standard)
    assert len(mixture.weights) == 3
    np.testing.assert_allclose(mixture.surprise(features), -reference.score_samples(standard), atol=1e-8)
    assert mixture.bic(features) == pytest.approx(reference.bic(standard))


@pytest.mark.parametrize("count", [0, 1, 14, 15, 45])
@pytest.mark.parametrize("varying", [0, 1e-13, 1])
def test_few_or_equal_examples_give_finite_scores_above_the_floor(count, varying):
    features = 1 + varying * np.random.default_rng(0).random((count, 4))
    for mixture in fit_mixtures(features):
        near, far = mixture.surprise(np.array([[1.0] * 4, [50.0] * 4]))
        assert FLOOR_SCORE < near < far < np.inf


@pytest.mark.parametrize("levels", [[0, 0, 0], [90, 90, 90], [90], [0, 255, 0]], ids=str)
def test_black_constant_one_frame_and_flashing_clips(learnt, levels):
    blank = np.multiply.outer(levels, np.ones((40, 60))).astype(np.uint8)
    assert [verdict.score for verdict in verdicts(learnt, blank)] == [FLOOR_SCORE] * len(levels)


def test_a_scene_where_nothing_moves_is_fitted_with_a_warning(pixels):
    noise = np.random.default_rng(0).integers(-2, 3, (30, *pixels.shape[1:]))
    still = (pixels[0] + noise).clip(0, 255).astype(np.uint8)
    with pytest.warns(CrowdanomWarning) as cautions:
        detector = Detector.fit([still], "hft")
    assert any("too few salient" in str(caution.message) for caution in cautions)
    assert np.isfinite(detector.threshold)
    assert not any(frame.alarm for frame in detector.score(still))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"centre_weight": True},
        {"log_amplitude": True},
        {"saliency": "spectral-residual"},
    ],
)
def test_no_reading_makes_nan_of_nothing(settings):
    method = HftMethod(**settings)
    best = method.best_map(np.zeros((3, 128, 128), np.float32))
    assert not best.any()
    assert method.entropy(best) == 0
    assert find_components(best, best) == []


@pytest.mark.parametrize(
    "settings",
    [
        {"motion_gate": 0.08},
        {"motion_over_box": True},
        {"threshold": 0.3},
        {"resize_filter": "bilinear"},
        {"central_differences": False},
        {"axis": "time"},
        {"log_amplitude": True},
        {"entropy_smoothing": 0.0},
        {"unit_maps": True},
        {"saliency": "spectral-residual"},
    ],
    ids=str,
)
def test_each_setting_has_an_effect(pixels, settings):
    clip = ArrayClip(pixels)
    assert list(HftMethod(**settings).observe(clip)) != list(HftMethod().observe(clip))


def test_the_centre_weight_favours_a_map_that_is_salient_in_the_middle():
    maps = np.zeros((2, 128, 128))
    maps[0, 60:68, 60:68] = maps[1, 60:68, 92:100] = 1
    ratios = [HftMethod(centre_weight=True).entropy(each) / HftMethod().entropy(each) for each in maps]
    assert ratios == pytest.approx([1, np.exp(0.5)], rel=0.01)


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("axis", "gray", "grey or time"),
        ("motion_gate", None, "a number"),
        ("motion_gate", "0.03", "a number"),
        ("motion_gate", 5, "a number, at least 0 and below 1"),
        ("mixture_size", 0, "None, or 1"),
        ("mixture_size", 2.5, "None, or 1"),
    ],
)
def test_a_bad_setting_is_named(name, value, rule):
    with pytest.raises(CrowdanomError, match=f"{name} is {value!r}, but must be {rule}"):
        HftMethod(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [("clip", 99), ("clip", -1), ("clip", "Test001"), ("clip", 1.0), ("frame", 0), ("frame", 1.5)],
)
def test_a_sample_that_is_not_there_is_named(demo, name, value):
    with pytest.raises(CrowdanomError, match=f"{name} is {value!r}, but must be"):
        sample_of(demo, **{name: value})


def test_a_verdict_comes_before_the_next_frame_is_read(learnt, pixels):
    frames, method = iter(ArrayClip(pixels)), HftMethod()
    early = list(islice(method.judge(learnt, method.observe(frames)), 10))
    assert len(list(frames)) == len(pixels) - 10
    assert early == verdicts(learnt, pixels)[:10]


def test_regions_are_in_the_inputs_pixels_with_a_cue(learnt):
    pixels = np.zeros((2, 256, 512), np.uint8)
    pixels[1, 180:200, 380:420] = 200
    (region,) = verdicts(learnt, pixels)[1].regions
    x, y, width, height = region.box
    assert (x + width / 2, y + height / 2) == pytest.approx((400, 190), abs=4)
    assert "standard deviations above the usual" in region.cue


def test_what_happens_in_an_ignored_box_changes_nothing(learnt, pixels):
    ignored = np.zeros(pixels.shape[1:], bool)
    ignored[11:40, 23:100] = True
    with_clock = pixels.copy()
    with_clock[:, ignored] = np.random.default_rng(0).integers(0, 255, (len(pixels), ignored.sum()))
    assert verdicts(learnt, with_clock, ignored) == verdicts(learnt, pixels, ignored)
    assert verdicts(learnt, with_clock) != verdicts(learnt, pixels)


def test_ped2_comes_within_three_points_of_the_paper(real_data):
    dataset, method = load_dataset("ped2", real_data), HftMethod()
    train = [list(method.observe(clip)) for clip in dataset.train]
    test = [method.observe(labelled.clip) for labelled in dataset.test]
    learnt = method.learn(train)
    evaluation = score_detections(
        dataset, [list(method.judge(learnt, clip)) for clip in test], intervals=False
    )
    assert len(feature_table(train)) == pytest.approx(1062, rel=0.02)
    assert evaluation["frame_auc"] > 84.1 - 3
    assert evaluation["pixel_auc"] > 74.6 - 3
