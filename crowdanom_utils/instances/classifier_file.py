"""Classifiers on disk, as skops files. The paper uses pickle, whose files can run code as they load."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile

import skops.io
from sklearn.base import BaseEstimator
from skops.io.exceptions import UntrustedTypesFoundException

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.files import written_whole

# What notebook 06's classifiers hold beyond the types that skops trusts by itself. All are plain data.
TRUSTED_TYPES = [
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
]


def save_classifier(classifier: BaseEstimator, path: Path) -> None:
    """Write a fitted classifier at exactly `path`."""
    with written_whole(path) as scratch:
        skops.io.dump(classifier, scratch, compression=ZIP_DEFLATED, compresslevel=1)


def load_classifier(path: Path) -> BaseEstimator:
    """Read what `save_classifier` wrote. A file that names any other type or function is refused unopened."""
    try:
        return skops.io.load(path, trusted=TRUSTED_TYPES)
    except UntrustedTypesFoundException as error:
        raise CrowdanomError(
            f"{path} holds more than one of these classifiers does, so it was not loaded."
        ) from error
    except (OSError, BadZipFile, KeyError, ValueError) as error:
        raise CrowdanomError(f"{path} is missing, damaged or not a skops file.") from error
