"""Averaging along each cell's own path, so that swinging limbs and bad matches cancel and travel remains."""

from math import hypot

import numpy as np

from crowdanom_utils.imaging.arrays import Floats
from crowdanom_utils.imaging.compiled import compiled
from crowdanom_utils.motion.grid import CELL

UNTRUSTED, TRUSTED = 0.1, 0.5
"""The shares of a patch's change that its flow must explain to count at all, and to count in full."""
TOLERANCE = 0.6
"""A path goes on through a change of velocity of about this share of its speed."""


@compiled
def extend_paths(paths: Floats, flow: Floats, step_s: float, keep: float) -> Floats:
    """Carry each path one step on along `flow` (see `sparse_flow`), keeping the share `keep` of its past.

    `paths` is (40, 60, 3): mean velocity in x and y (pixels a second), and evidence, which grows from 0
    toward 1 for as long as the matches are good and agree with each other.
    """
    rows, columns, _ = flow.shape
    extended = np.zeros(flow.shape, np.float32)
    for row in range(rows):
        for column in range(columns):
            trust = min(max((flow[row, column, 2] - UNTRUSTED) / (TRUSTED - UNTRUSTED), 0.0), 1.0)
            if flow[row, column, 2] == 0:
                continue
            u, v = flow[row, column, 0] / step_s, flow[row, column, 1] / step_s
            from_x, from_y = column - flow[row, column, 0] / CELL, row - flow[row, column, 1] / CELL
            sum_u = sum_v = evidence = overlap = 0.0
            for y in range(max(int(from_y + 1) - 1, 0), min(int(from_y + 1) + 1, rows)):
                for x in range(max(int(from_x + 1) - 1, 0), min(int(from_x + 1) + 1, columns)):
                    old_u, old_v, old_evidence = paths[y, x, 0], paths[y, x, 1], paths[y, x, 2]
                    if old_evidence > 0:
                        share = abs((1 - abs(y - from_y)) * (1 - abs(x - from_x))) + 0.01
                        allowed = (
                            TOLERANCE * TOLERANCE * (max(old_u * old_u + old_v * old_v, u * u + v * v) + 10)
                        )
                        jolt = ((old_u - u) * (old_u - u) + (old_v - v) * (old_v - v)) / allowed
                        weight = share * old_evidence / (1 + jolt * jolt)
                        sum_u += weight * old_u
                        sum_v += weight * old_v
                        evidence += weight
                        overlap += share
            past, present = keep / max(overlap, 0.5), (1 - keep) * trust
            total = past * evidence + present
            if total > 1e-3:
                extended[row, column, 0] = (past * sum_u + present * u) / total
                extended[row, column, 1] = (past * sum_v + present * v) / total
                extended[row, column, 2] = total
    return extended


@compiled
def times_taken(paths: Floats, flow: Floats, least_evidence: float) -> Floats:
    """For each well-followed cell, the seconds in which its path's speed would cover its latest flow."""
    times_s = np.empty(flow.shape[0] * flow.shape[1], np.float32)
    count = 0
    for row in range(flow.shape[0]):
        for column in range(flow.shape[1]):
            if paths[row, column, 2] > least_evidence and flow[row, column, 2] > (UNTRUSTED + TRUSTED) / 2:
                moved = hypot(flow[row, column, 0], flow[row, column, 1])
                times_s[count] = moved / (hypot(paths[row, column, 0], paths[row, column, 1]) + 0.5)
                count += 1
    return times_s[:count]
