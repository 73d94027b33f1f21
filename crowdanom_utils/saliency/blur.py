"""Gaussian blurs of 128x128 maps, with zeros outside them, and the strips in which the kernels take a map.

A narrow blur is a convolution. A wide one is K·image·K for a symmetric matrix K that passes only a few
smooth patterns (its leading eigenvectors), so three thin matrix products do the work of hundreds of taps.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.saliency.kernels import LANES, SIDE, convolve

REACH_SIGMAS = 4
WIDEST_NARROW_SIGMA = 7.0
# Cutting the kernel off at 4σ already changes a blur by about this much.
NEGLIGIBLE_GAIN = 1e-4
_ROW = np.dtype((np.void, 4 * LANES))  # NumPy moves a strip's row fastest as one item.


def gaussian_blur(image: Floats, sigma: float) -> Floats:
    """Convolve a (128, 128) image with a Gaussian whose weights sum to 1. With σ = 0 nothing changes."""
    return from_strips(strip_blur(sigma)(to_strips(image)))


@cache
def strip_blur(sigma: float) -> Callable[[Floats], Floats]:
    """`gaussian_blur` as a function of an image in strips."""
    bell = np.exp(-0.5 * (np.arange(int(REACH_SIGMAS * sigma + 0.5) + 1) / (sigma or 1)) ** 2)
    taps = (bell / (2 * bell.sum() - 1)).astype(np.float32)
    if sigma <= WIDEST_NARROW_SIGMA:
        taps[0] /= 2
        return lambda strips: convolve(strips, taps)
    matrix = np.pad(taps, (0, SIDE))[np.abs(np.subtract.outer(range(SIDE), range(SIDE)))]
    gains, patterns = np.linalg.eigh(matrix.astype(float))
    kept = np.abs(gains) > NEGLIGIBLE_GAIN * gains.max()
    damped, patterns = (patterns * gains)[:, kept].astype("f", "C"), patterns[:, kept].T.astype("f", "C")
    columns = to_strips(matrix).reshape(-1, SIDE, LANES)

    def blur(strips: Floats) -> Floats:
        thin = (patterns @ strips.reshape(columns.shape)).swapaxes(0, 1).reshape(-1, SIDE)
        return (damped @ (thin @ columns)).ravel()

    return blur


def checked(images: Floats, *leading: int) -> Floats:
    """`images` as the compiled loops need them, which would read past the end of any other shape."""
    shape = (*leading, SIDE, SIDE)
    if images.shape != shape:
        raise CrowdanomError(f"The array must be {shape}, not {images.shape}. Resize frames to 128x128.")
    return np.ascontiguousarray(images, dtype=np.float32)


def to_strips(images: Floats, *leading: int) -> Floats:
    return checked(images, *leading).view(_ROW).swapaxes(-1, -2).reshape(*leading, -1).view(np.float32)


def from_strips(strips: Floats) -> Floats:
    rows = strips.view(_ROW).reshape(*strips.shape[:-1], -1, SIDE)
    return rows.swapaxes(-1, -2).copy().view(np.float32)
