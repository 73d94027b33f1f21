"""A frame's derivatives, and the hypercomplex Fourier transform of their quaternion image (Eqs. 1-4).

A quaternion image is an array (4, 128, 128) of its 1, i, j and k parts.
"""

from functools import cache

import numpy as np

from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.saliency import kernels
from crowdanom_utils.saliency.blur import checked, from_strips, to_strips
from crowdanom_utils.saliency.kernels import AREA, SIDE

Axis = tuple[float, float, float]

GREY_AXIS: Axis = (1.0, 1.0, 1.0)
WEIGHTS = np.array([0.25, 0.25, 0.5], dtype=np.float32)
"""α2, α3 and α4 of Eq. 4: space and time count equally."""


def derivatives(image: Floats, previous: Floats, *, central: bool = True) -> Floats:
    """Ix, Iy and It as (3, 128, 128): backward differences in time, and in space too unless `central`."""
    gradients = kernels.differences(checked(image), checked(previous))
    if not central:
        gradients[0, :, 1:], gradients[1, 1:] = np.diff(image, axis=1), np.diff(image, axis=0)
    return gradients


def hft(image: Floats, *, axis: Axis = GREY_AXIS, inverse: bool = False) -> Floats:
    """Eq. 2, or with `inverse` Eq. 3, of a quaternion image, by two complex FFTs."""
    # Eq. 3 is Eq. 2 about the opposite axis.
    basis = split_basis((-axis[0], -axis[1], -axis[2]) if inverse else axis)
    spectrum = kernels.fft(basis @ to_strips(image, 4), np.full(AREA, 1 / SIDE, np.float32))
    return from_strips(basis.T @ spectrum)


@cache
def split_basis(axis: Axis) -> Floats:
    """Rows 1, ρ, ν and ρν, where ν is a pure unit quaternion at right angles to the axis ρ.

    In it any quaternion is (a + bρ) + (c + dρ)ν, and multiplying by exp(ρθ) from the left turns each
    bracket as if ρ were the ordinary imaginary unit.
    """
    rho = np.array(axis) / np.linalg.norm(axis)
    nu = np.cross(rho, np.eye(3)[np.abs(rho).argmin()])
    nu /= np.linalg.norm(nu)
    basis = np.eye(4, dtype=np.float32)
    basis[1:, 1:] = rho, nu, np.cross(rho, nu)
    return basis
