"""The spectrum scale space, and the entropy that chooses a scale (Eqs. 7-9). Maps here lie in strips."""

from collections.abc import Iterator

import cv2
import numpy as np

from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.saliency import kernels
from crowdanom_utils.saliency.blur import checked, strip_blur, to_strips
from crowdanom_utils.saliency.kernels import FAINTEST_AMPLITUDE, SIDE
from crowdanom_utils.saliency.transform import WEIGHTS, Axis, split_basis

SIGMAS = tuple(2.0 ** (scale - 2) for scale in range(1, 9))
"""Eq. 7: σ = 2^(l-2) for l = 1 to log2(128) + 1."""
# Flipping every other pixel's sign centres the spectrum, and the modulus in Eq. 9 forgets it again.
# The division is Eq. 2's, by √(MN).
_CENTRING = to_strips((-1.0) ** np.indices((SIDE, SIDE)).sum(axis=0) / SIDE)
_CENTRE = to_strips(np.exp(-0.5 * np.square((np.indices((SIDE, SIDE)) - 63.5) / (SIDE / 4)).sum(axis=0)))


def transposed_maps(gradients: Floats, axis: Axis, log_amplitude: bool) -> Iterator[Floats]:
    """Eqs. 4-9: the eight saliency maps of a frame's derivatives, finest scale first.

    The amplitude is blurred with frequency zero in its middle and zeros outside. `log_amplitude` blurs
    log(1 + A) instead, as Li et al. do.
    """
    spectrum = kernels.fft(split_basis(axis)[:, 1:] * WEIGHTS @ to_strips(gradients, 3), _CENTRING)
    # F/A is exp(βφ), so phase and eigenaxis are kept without being computed. Once conjugated, its forward
    # FFT has the modulus of the inverse one.
    amplitude = kernels.take_amplitude(spectrum)
    to_blur = np.log1p(amplitude) if log_amplitude else amplitude
    for sigma in SIGMAS:
        blurred = strip_blur(sigma)(to_blur)
        yield kernels.fft_energy(spectrum, np.expm1(blurred) if log_amplitude else blurred)


def map_entropy(strips: Floats, smoothing: float, centre_weight: bool) -> float:
    """The entropy in bits of a map, blurred by `smoothing` of its width, over 256 levels.

    `centre_weight` divides it by the map's share under a centred Gaussian, as Li et al. do.
    """
    smooth = strip_blur(smoothing * SIDE)(strips)
    bits = kernels.histogram_entropy(smooth, *cv2.minMaxLoc(smooth)[:2])
    return bits * float(strips.sum() / (strips @ _CENTRE)) if centre_weight and bits else bits


def spectral_residual(gradients: Floats) -> Floats:
    """Hou and Zhang's saliency of each weighted derivative, summed by the derivatives' energy.

    Each keeps its phase, and of its log amplitude only what a 3x3 mean does not explain.
    """
    saliency = np.zeros((SIDE, SIDE), dtype=np.float32)
    for part in checked(gradients, 3) * WEIGHTS[:, None, None]:
        spectrum = cv2.dft(part, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]
        log_amplitude = np.pad(np.log(np.abs(spectrum) + FAINTEST_AMPLITUDE), 1, mode="wrap")
        residual = spectrum * np.exp(-cv2.blur(log_amplitude, (3, 3))[1:-1, 1:-1])
        restored = cv2.idft(residual[..., None].view(np.float32), flags=cv2.DFT_REAL_OUTPUT) / SIDE
        saliency += np.square(restored) * np.square(part).mean()
    return saliency
