"""The data sets, by name."""

import os
from pathlib import Path

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.footage.dataset import Dataset

DATASET_NAMES = ("demo", "ped1", "ped2", "avenue", "umn-lawn", "umn-indoor", "umn-plaza")


def dataset_name(name: str | os.PathLike[str]) -> str:
    """What a data set is called in results: a folder goes by its last part, unless that is taken."""
    if name in DATASET_NAMES:
        return str(name)
    own = Path(name).expanduser().resolve().name
    return own + "-folder" * (own.casefold() in (*DATASET_NAMES, "cache", "summary", "sweeps"))


def load_dataset(name: str | os.PathLike[str], data: str | os.PathLike[str] | None = None) -> Dataset:
    """The data set called `name`, or the folder `name` of normal/, test/ and labels.csv.

    "demo" is the synthetic scene and needs no files. `data`, or else the variable CROWDANOM_DATA, names a
    download or a folder that holds it, packed or unpacked. Only when neither is given is anything downloaded.
    """
    if name not in DATASET_NAMES:
        if not (name and (folder := Path(name).expanduser()).is_dir()):
            raise CrowdanomError(
                f"There is no data set {str(name)!r}. Choose from: {', '.join(DATASET_NAMES)}; or name a "
                "folder that holds normal/, test/ and labels.csv."
            )
        from crowdanom_utils.footage.labelled_folder import load_folder

        return load_folder(folder, dataset_name(name))
    name = str(name)
    # Each loader is imported on demand, as they need different libraries.
    if name == "demo":
        from crowdanom_utils.footage.synthetic import synthetic_dataset

        return synthetic_dataset()

    given = data or os.environ.get("CROWDANOM_DATA")
    path = Path(given).expanduser().resolve() if given else None
    if path is not None and not path.exists():
        raise CrowdanomError(f"{path} does not exist. Check --data or CROWDANOM_DATA.")
    if name == "avenue":
        from crowdanom_utils.footage.avenue import load_avenue

        return load_avenue(path)
    if name.startswith("umn-"):
        from crowdanom_utils.footage.umn import load_umn

        return load_umn(name.removeprefix("umn-"), path)

    from crowdanom_utils.footage.ucsd import load_ucsd

    return load_ucsd(name, path)
