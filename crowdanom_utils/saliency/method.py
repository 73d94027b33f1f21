"""The whole HFT + GMM method, with each point that the paper leaves open as a setting."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

import cv2
import numpy as np

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.footage.clip import Frame
from crowdanom_utils.imaging.arrays import Floats, Learnt, Mask, Size, resize_mask
from crowdanom_utils.imaging.regions import Detection, Region
from crowdanom_utils.saliency.blur import from_strips, gaussian_blur, to_strips
from crowdanom_utils.saliency.components import FEATURE_NAMES, Component, find_components
from crowdanom_utils.saliency.kernels import SIDE, average_rows
from crowdanom_utils.saliency.mixture import (
    FLOOR_SCORE,
    PARAMETERS_PER_GAUSSIAN,
    SIZES,
    Mixture,
    best_mixture,
)
from crowdanom_utils.saliency.scales import map_entropy, spectral_residual, transposed_maps
from crowdanom_utils.saliency.transform import GREY_AXIS, derivatives

SIZE = Size(SIDE, SIDE)
FINAL_SIGMA = 0.05 * SIZE.width
AXES = {"grey": GREY_AXIS, "time": (0.0, 0.0, 1.0)}
RESIZE_FILTERS = ("area", "bilinear")
SALIENCIES = ("hft", "spectral-residual")
# Hours of footage give more components than EM needs; an even sample of them keeps fitting quick.
MOST_TRAINING_COMPONENTS = 20_000


@dataclass(frozen=True)
class HftMethod:
    """Hanif, Bilal, Balamash and Al-Saggaf (2023). docs/hft.md gives the reason for each default."""

    name: ClassVar[str] = "hft"
    lowest_threshold: ClassVar[float] = FLOOR_SCORE

    motion_gate: float = 0.0365
    """The least mean |It| of a component, set so that Ped2's training clips give the paper's count."""
    motion_over_box: bool = False
    threshold: float = 0.5
    """γ, as a share of the map's maximum."""
    resize_filter: str = "area"
    central_differences: bool = True
    axis: str = "grey"
    log_amplitude: bool = False
    entropy_smoothing: float = 0.02
    centre_weight: bool = False
    unit_maps: bool = False
    """Stretch each frame's saliency to 0-1."""
    saliency: str = "hft"
    mixture_size: int | None = None
    """None lets BIC choose from 2 to 20."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind, valid, rule in (
            ("motion_gate", Real, lambda gate: 0 <= gate < 1, "a number, at least 0 and below 1"),
            ("threshold", Real, lambda share: 0 < share < 1, "a number between 0 and 1"),
            ("resize_filter", str, RESIZE_FILTERS.__contains__, " or ".join(RESIZE_FILTERS)),
            ("axis", str, AXES.__contains__, " or ".join(AXES)),
            ("entropy_smoothing", Real, lambda share: 0 <= share <= 1, "a number from 0 to 1"),
            ("saliency", str, SALIENCIES.__contains__, " or ".join(SALIENCIES)),
            ("seed", Integral, lambda seed: 0 <= seed < 2**32, "a whole number from 0 to 4294967295"),
            ("mixture_size", Integral | None, lambda size: size is None or size > 0, "None, or 1, 2, 3, ..."),
        ):
            value = getattr(self, name)
            if not (isinstance(value, kind) and valid(value)):
                raise CrowdanomError(f"The hft setting {name} is {value!r}, but must be {rule}.")

    def shrink(self, frame: Frame) -> Floats:
        """The frame at 128x128, with grey levels in 0-1."""
        width, height = frame.size
        if self.resize_filter == "bilinear":
            small = cv2.resize(frame.gray(), SIZE)
        elif 1.5 * SIDE < width <= 800 and SIDE <= height <= 600:
            # At such sizes `Frame.gray` gives the same grey levels, in thrice the time.
            across = average_rows(cv2.transpose(average_rows(np.ascontiguousarray(frame.gray()))))
            small = cv2.transpose(cv2.convertScaleAbs(across))
        else:
            small = frame.gray(SIZE)
        return small / np.float32(255)

    def scale_maps(self, gradients: Floats) -> Floats:
        """Eqs. 4-9: the (8, 128, 128) maps of one frame's (3, 128, 128) derivatives, finest scale first."""
        maps = transposed_maps(gradients, AXES[self.axis], self.log_amplitude)
        return np.array([cv2.transpose(from_strips(each)) for each in maps])

    def entropy(self, saliency: Floats) -> float:
        """The entropy in bits by which one of those maps is chosen."""
        return map_entropy(to_strips(saliency), self.entropy_smoothing, self.centre_weight)

    def best_map(self, gradients: Floats) -> Floats:
        """The one of `scale_maps` with the lowest `entropy`, found without keeping the others."""
        if self.saliency == "spectral-residual":
            return spectral_residual(gradients)
        maps = transposed_maps(gradients, AXES[self.axis], self.log_amplitude)
        best = min(maps, key=lambda each: map_entropy(each, self.entropy_smoothing, self.centre_weight))
        return np.asarray(cv2.transpose(from_strips(best)), np.float32)

    def observe(
        self, frames: Iterable[Frame], ignored: Mask | None = None
    ) -> Iterator[tuple[Component, ...]]:
        """Each frame's components, with boxes in its own pixels. The first frame has no motion, so none."""
        hidden = None if ignored is None else _reach_of(ignored)
        previous = None
        for frame in frames:
            image = self.shrink(frame)
            gradients = derivatives(
                image, image if previous is None else previous, central=self.central_differences
            )
            previous = image
            if hidden is not None:
                gradients[:, hidden] = 0
            # If no pixel passes the motion gate, no component can.
            if cv2.norm(gradients[2], cv2.NORM_INF) <= self.motion_gate:
                yield ()
                continue
            saliency = gaussian_blur(self.best_map(gradients), FINAL_SIGMA)
            if self.unit_maps and np.ptp(saliency):
                saliency = (saliency - saliency.min()) / np.ptp(saliency)
            found = find_components(
                saliency,
                gradients[2],
                threshold=self.threshold,
                motion_gate=self.motion_gate,
                motion_over_box=self.motion_over_box,
            )
            yield tuple(each._replace(box=each.box.rescaled(SIZE, frame.size)) for each in found)

    def learn(self, stretches: Sequence[Sequence[Sequence[Component]]], like: Learnt | None = None) -> Learnt:
        """The arrays of the `Mixture` that fits the components of normal footage, sized as `like` is."""
        features = feature_table(stretches)
        if like is None and len(features) < 2 * PARAMETERS_PER_GAUSSIAN:
            warnings.warn(
                "The training footage has too few salient, moving regions for the hft mixture, so almost any "
                "such region will count as unusual. Use more footage, or the motion method.",
                CrowdanomWarning,
                stacklevel=2,
            )
        step = len(features) // MOST_TRAINING_COMPONENTS + 1
        size = self.mixture_size if like is None else len(like["weights"])
        sizes = SIZES if size is None else [size]
        return best_mixture(features[::step], sizes=sizes, seed=self.seed)._asdict()

    def judge(self, learnt: Learnt, observations: Iterable[Sequence[Component]]) -> Iterator[Detection]:
        """Score each component by -log p(z), and each frame by its highest."""
        mixture = Mixture(**learnt)
        for components in observations:
            if not components:
                yield Detection(FLOOR_SCORE)
                continue
            features = np.array([component.features for component in components])
            scores = mixture.surprise(features).tolist()
            cues = map(_cue, mixture.standardise(features))
            yield Detection(max(scores), tuple(map(Region, (each.box for each in components), scores, cues)))


def feature_table(stretches: Iterable[Iterable[Sequence[Component]]]) -> Floats:
    """The features of every component in some clips' observations, as (components, 4)."""
    rows = [component.features for stretch in stretches for frame in stretch for component in frame]
    return np.array(rows).reshape(-1, len(FEATURE_NAMES))


def _reach_of(ignored: Mask) -> Mask:
    """The working pixels whose derivatives draw on an ignored one."""
    return cv2.dilate(resize_mask(ignored, SIZE).view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def _cue(standardised: Floats) -> str:
    farthest = int(np.abs(standardised).argmax())
    side = "above" if standardised[farthest] > 0 else "below"
    distance = f"{abs(standardised[farthest]):.1f} standard deviations {side} the usual"
    return f"moving and salient, with a saliency {FEATURE_NAMES[farthest]} {distance}"
