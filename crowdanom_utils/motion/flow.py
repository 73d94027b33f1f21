"""Optical flow at chosen cells only: most of a fixed camera's picture stands still.

Each cell's 6x6 patch is sought in the picture before. The best of a few guesses (no motion, the coarser
level, the last step, the neighbours) is refined by Gauss-Newton steps, as in Lucas and Kanade's method.
"""

from typing import Any

import cv2
import numpy as np

from crowdanom_utils.imaging.arrays import Floats, Mask
from crowdanom_utils.imaging.compiled import compiled
from crowdanom_utils.motion.grid import CELL, halved

PATCH = 6
MARGIN = 8
CORNER = MARGIN - (PATCH - CELL) // 2
LEVELS = 3
REFINEMENTS = 4

f32: Any = np.float32
# Unsigned offsets spare each read Numba's check for negative indices.
u64 = np.uint64


def pyramid(picture: Floats) -> list[np.ndarray]:
    """The picture at full, half and quarter size, each with a margin for patches to reach into."""
    levels = [picture]
    while len(levels) < LEVELS:
        levels.append(halved(levels[-1]))
    return [cv2.copyMakeBorder(each, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE) for each in levels]


def sparse_flow(now: list[Floats], before: list[Floats], chosen: Mask, guess: Floats) -> Floats:
    """Flow at the `chosen` (40, 60) cells between two pyramids, given a (40, 60, 3) `guess` of it.

    Returns (40, 60, 3): x and y in pixels, and the share of the patch's change that the shift explains.
    """
    flow = np.zeros_like(guess)
    for level in reversed(range(len(now))):
        flow = _match_level(now[level], before[level], chosen, 2**level, flow, guess)
    return flow


@compiled
def _mismatch(before: Floats, width: int, x: float, y: float, patch: Floats) -> tuple[float, float, float]:
    """Squared error of `patch` (grey, x gradient, y gradient) laid at (x, y), and its slope in x and y."""
    x = min(max(x, f32(0)), f32(width - PATCH - 1.01))
    y = min(max(y, f32(0)), f32(len(before) // width - PATCH - 1.01))
    right, down = f32(x - int(x)), f32(y - int(y))
    both = right * down
    right_only, down_only, neither = right - both, down - both, f32(1) - right - down + both
    error = slope_x = slope_y = f32(0)
    for row in range(PATCH):
        for column in range(PATCH):
            top = u64((int(y) + row) * width + int(x) + column)
            bottom, inside = top + u64(width), u64(row * PATCH + column)
            difference = (
                neither * before[top]
                + right_only * before[top + u64(1)]
                + down_only * before[bottom]
                + both * before[bottom + u64(1)]
                - patch[inside, 0]
            )
            error += difference * difference
            slope_x += patch[inside, 1] * difference
            slope_y += patch[inside, 2] * difference
    return error, slope_x, slope_y


@compiled
def _match_level(
    now: Floats, before: Floats, chosen: Mask, shrink: int, coarser: Floats, guess: Floats
) -> Floats:
    """One pyramid level, whose cells each cover `shrink` x `shrink` of the grid's."""
    width = now.shape[1]
    now, before = now.ravel(), before.ravel()
    flow = np.zeros(guess.shape, f32)
    patch = np.empty((PATCH * PATCH, 3), f32)
    starts = np.zeros((4, 2), f32)
    for row in range(chosen.shape[0] // shrink):
        for column in range(chosen.shape[1] // shrink):
            wanted = False
            for fine_row in range(row * shrink, (row + 1) * shrink):
                for fine_column in range(column * shrink, (column + 1) * shrink):
                    wanted |= chosen[fine_row, fine_column]
            if not wanted:
                continue

            left, top = column * CELL + CORNER, row * CELL + CORNER
            xx = xy = yy = least = slope_x = slope_y = darkening = f32(0)
            for y in range(PATCH):
                for x in range(PATCH):
                    at, inside = u64((top + y) * width + left + x), u64(y * PATCH + x)
                    gradient_x = f32(0.5) * (now[at + u64(1)] - now[at - u64(1)])
                    gradient_y = f32(0.5) * (now[at + u64(width)] - now[at - u64(width)])
                    difference = before[at] - now[at]
                    patch[inside, 0], patch[inside, 1], patch[inside, 2] = now[at], gradient_x, gradient_y
                    xx += gradient_x * gradient_x
                    xy += gradient_x * gradient_y
                    yy += gradient_y * gradient_y
                    least += difference * difference
                    slope_x += gradient_x * difference
                    slope_y += gradient_y * difference
                    darkening += difference
            # What a change of light explains as well is no credit to the flow.
            unmoved_error = max(least - darkening * darkening / f32(PATCH * PATCH), f32(0))
            # A straight edge says nothing about motion along it; damping keeps that part small.
            damping = f32(0.02) * (xx + yy) + f32(1e-3)
            xx, yy = xx + damping, yy + damping

            middle_row, middle_column = row * shrink + shrink // 2, column * shrink + shrink // 2
            for axis in range(2):
                starts[0, axis] = 2 * coarser[row // 2, column // 2, axis]
                starts[1, axis] = guess[middle_row, middle_column, axis] / shrink
                starts[2, axis] = flow[row, max(column - 1, 0), axis]
                starts[3, axis] = flow[max(row - 1, 0), column, axis]
            u = v = f32(0)
            for attempt in range(len(starts) + REFINEMENTS):
                refining = attempt >= len(starts)
                if refining:
                    try_u = u + (yy * slope_x - xy * slope_y) / (xx * yy - xy * xy)
                    try_v = v + (xx * slope_y - xy * slope_x) / (xx * yy - xy * xy)
                    if abs(try_u - u) + abs(try_v - v) < 0.05:
                        u, v = try_u, try_v
                        break
                else:
                    try_u, try_v = starts[attempt, 0], starts[attempt, 1]
                    if abs(try_u - u) + abs(try_v - v) < 0.7:
                        continue
                found = _mismatch(before, width, f32(left) - try_u, f32(top) - try_v, patch)
                if found[0] < least:
                    (least, slope_x, slope_y), u, v = found, try_u, try_v
                elif refining:
                    break
            flow[row, column, 0], flow[row, column, 1] = u, v
            flow[row, column, 2] = max(1 - np.sqrt((least + 1e-3) / (unmoved_error + 1e-3)), 1e-3)
    return flow
