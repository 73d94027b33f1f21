"""The U-Nets' masks on disk, which notebook 05 leaves for notebook 06."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from crowdanom_utils.files import written_whole
from crowdanom_utils.imaging.arrays import Mask


def save_masks(path: Path, masks: dict[str, Mask], *, made_with: tuple[object, ...]) -> None:
    """Write named masks, with the footage's fingerprint and the parameters that they came from."""
    with written_whole(path) as scratch:
        np.savez_compressed(scratch, made_with=repr(made_with), **masks)  # type: ignore[arg-type]


def load_masks(path: Path, *, made_with: tuple[object, ...]) -> dict[str, Mask] | None:
    """Read what `save_masks` wrote, or give None if it is missing, damaged or made with anything else."""
    try:
        with np.load(path) as file:
            masks = dict(file)
        return masks if masks.pop("made_with") == repr(made_with) else None
    except (OSError, EOFError, BadZipFile, KeyError, ValueError):
        return None
