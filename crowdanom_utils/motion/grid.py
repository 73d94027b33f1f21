"""The fixed size at which every camera is watched, and its grid of cells."""

import cv2
import numpy as np

from crowdanom_utils.imaging.arrays import Size

PICTURE = Size(240, 160)
"""One size for all footage, so that a model fits any resolution of its camera."""
CELL = 4
GRID = Size(PICTURE.width // CELL, PICTURE.height // CELL)
ROWS, COLUMNS = GRID.height, GRID.width


def cell_means(picture: np.ndarray) -> np.ndarray:
    """(160, 240) pixels to (40, 60) cells."""
    return halved(halved(picture))


def halved(picture: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 block."""
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def on_grid(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lay values of shape (n, ...) out as (40, 60, ...) by their cell numbers, with 0 elsewhere."""
    grid = np.zeros((ROWS * COLUMNS, *values.shape[1:]), dtype=np.float32)
    grid[cells] = values
    return grid.reshape(ROWS, COLUMNS, *values.shape[1:])
