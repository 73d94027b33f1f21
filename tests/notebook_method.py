"""The first paper's plain form, taken from the cells of notebooks 02 to 04 that are tagged `method`."""

from types import ModuleType

import nbformat
import numpy as np
from scipy import ndimage

from crowdanom_utils import Box
from crowdanom_utils.experiments.notebook_files import NOTEBOOKS


def plain_hft():
    """A module of those cells' names, and `observe`, which chains them from two frames to components."""
    plain = ModuleType("plain_hft")
    vars(plain).update(np=np, ndimage=ndimage, Box=Box)
    for path in sorted(NOTEBOOKS.glob("0[234]_*.ipynb")):
        for cell in nbformat.read(path, 4).cells:
            if "method" in cell.metadata.get("tags", ()):
                exec(cell.source, vars(plain))

    def observe(image, previous):
        gradients = plain.derivatives(image, previous)
        maps = plain.scale_maps(gradients)
        best = maps[plain.choose([plain.entropy(each) for each in maps])]
        return list(plain.measure(plain.smooth(best), gradients[2]))

    plain.observe = observe
    return plain
