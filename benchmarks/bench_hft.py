"""Time the HFT + GMM method beside its plain form and Farneback flow, and its kernels beside libraries."""

import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import scipy.fft
from harness import as_folders, best_seconds, command, farneback_fps, footage, print_table
from scipy import ndimage
from threadpoolctl import threadpool_limits

from crowdanom_utils.footage.clip import ArrayClip, Clip, Frame
from crowdanom_utils.footage.folders import FolderClip
from crowdanom_utils.saliency import kernels
from crowdanom_utils.saliency.blur import gaussian_blur, strip_blur, to_strips
from crowdanom_utils.saliency.method import SIZE, HftMethod

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from notebook_method import plain_hft


def one_core_rates(clip: Clip) -> dict[str, float]:
    """Frames/s from pixels in memory to components."""
    held, plain = ArrayClip(clip.to_array()[:60]), plain_hft()
    pairs = list(pairwise(held.to_array(SIZE) / 255))
    # With the gate open no frame is skipped as too still.
    fast_s = best_seconds(lambda: list(HftMethod(motion_gate=0).observe(held)), repeats=10)
    plain_s = best_seconds(lambda: [plain.observe(image, previous) for previous, image in pairs])
    return {
        "`hft`, frames in memory": len(pairs) / fast_s,
        "the notebooks' plain form, frames in memory": len(pairs) / plain_s,
        "Farneback flow alone": farneback_fps(clip),
    }


def kernel_times(frame: Frame) -> list[dict[str, object]]:
    """Each compiled step beside the same step from a library, in microseconds."""
    method = HftMethod()
    image = method.shrink(frame)
    strips, pixels = to_strips(image), frame.gray()
    parts = kernels.fft(np.tile(strips, (4, 1)), strips)
    planes, gains = np.dstack([image, image]), np.dstack([image, image])
    smooth = gaussian_blur(image, 2.56).ravel()

    def energy(fft: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        squares = np.square(fft(planes * gains)) + np.square(fft(planes * gains))
        return squares[..., 0] + squares[..., 1]

    def histogram_entropy(count: Callable[[np.ndarray], np.ndarray]) -> float:
        counts = count(cv2.convertScaleAbs(smooth, alpha=255))
        shares = counts[counts > 0] / smooth.size
        return -(shares * np.log2(shares)).sum()

    steps = {
        "Eq. 9 at one scale: two FFTs, with their product and modulus (×9)": (
            lambda: kernels.fft_energy(parts, strips),
            lambda: energy(cv2.dft),
            lambda: energy(lambda each: scipy.fft.fft2(each.view("F")[..., 0])[..., None].view("f")),
        ),
        "a narrow blur, σ = 2.56 (×13)": (
            lambda: strip_blur(2.56)(strips),
            lambda: cv2.GaussianBlur(image, (21, 21), 2.56, borderType=cv2.BORDER_CONSTANT),
            lambda: ndimage.gaussian_filter(image, 2.56, mode="constant"),
        ),
        "a histogram's entropy (×8)": (
            lambda: kernels.histogram_entropy(smooth, 0.0, 1.0),
            lambda: histogram_entropy(lambda levels: cv2.calcHist([levels], [0], None, [256], [0, 256])),
            lambda: histogram_entropy(lambda levels: np.bincount(levels.ravel())),
        ),
        "shrinking by area": (
            lambda: method.shrink(frame),
            lambda: cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA) / np.float32(255),
            None,
        ),
        "the derivatives": (
            lambda: kernels.differences(image, image),
            None,
            lambda: np.array([*np.gradient(image), image - image]),
        ),
    }
    return [
        {"step (times a frame)": step}
        | {
            name: work and round(1e6 * best_seconds(work, repeats=300))
            for name, work in zip(("ours", "OpenCV", "SciPy or NumPy"), works, strict=True)
        }
        for step, works in steps.items()
    ]


def main() -> None:
    dataset = footage()
    clips = [*dataset.train, *(labelled.clip for labelled in dataset.test)]
    frames = sum(clip.expected_frames or 0 for clip in clips)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        folders = [clip.path for clip in clips if isinstance(clip, FolderClip)] or as_folders(clips, scratch)
        model = scratch / "hft.model"
        fit = command("fit", *folders[: len(dataset.train)], "-o", model, "--method", "hft")
        costs = {
            jobs: min(
                command("detect", model, *folders, "-o", scratch / f"out-{jobs}-{repeat}", "--jobs", jobs)
                for repeat in range(2)
            )
            for jobs in (2, 1)
        }
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        rates, steps = one_core_rates(clips[0]), kernel_times(next(iter(clips[0])))
    _, plain, farneback = rates.values()
    timed = [("`crowdanom detect`, from files", jobs, frames / cost.seconds) for jobs, cost in costs.items()]
    rows = [
        {
            "what": what,
            "cores": cores,
            "frames/s": round(rate),
            "× Farneback": round(rate / farneback, 1),
            "× plain form, core for core": round(rate / cores / plain, 1),
        }
        for what, cores, rate in timed + [(what, 1, rate) for what, rate in rates.items()]
    ]
    note = (
        f"`detect` includes start-up; on two cores its peak memory is {costs[2].peak_mb:.0f} MB. "
        f"`fit` takes {fit.seconds:.1f} s. The paper reports 20 frames/s (quoted)."
    )
    print_table(f"HFT + GMM on {dataset.title}, {frames:,} frames", rows, note=note)
    print_table("The HFT's compiled steps, in microseconds", steps)


if __name__ == "__main__":
    main()
