"""Checks that answer a notebook's reader with a sentence, and let the notebook run on."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from IPython.display import display_html
from numpy.typing import ArrayLike

from crowdanom_utils.plots.kernel import running_cell

# JupyterLab unfolds the output of each cell that it runs, so Run All would give every solution away.
_FOLD_WITH_SOURCE = """<style class="crowdanom-solution">
.jp-Cell:has(.jp-InputPlaceholder):has(.crowdanom-solution) .jp-Cell-outputWrapper { display: none }
</style>"""


def agrees(what: str, yours: ArrayLike, packaged: ArrayLike, *, tolerance: float = 1e-4) -> bool:
    """Say whether a cell's result is the package's, to within `tolerance` of the largest value."""
    yours, packaged = np.asarray(yours, dtype=complex), np.asarray(packaged, dtype=complex)
    if yours.shape != packaged.shape:
        print(f"{what}: this notebook's has shape {yours.shape}, and the package's {packaged.shape}.")
        return False
    gap = np.abs(yours - packaged).max(initial=0) / (np.abs(packaged).max(initial=0) or 1)
    if gap <= tolerance:
        print(f"{what}: this notebook and the package agree.")
        return True
    print(f"{what}: this notebook now differs from the package, by up to {gap:.2%} of the largest value.")
    return False


def exercise(check: Callable[..., None]) -> Callable[..., None]:
    """Turn a function that asserts things about an answer into one that says what is wrong with it."""

    @wraps(check)
    def marked(*answers: Any) -> None:
        if "solution" in running_cell().get("tags", ()):
            display_html(_FOLD_WITH_SOURCE, raw=True)
        if (fault := _fault(check, answers)) is None:
            print("Correct.")
        else:  # nbgrader gives no point for a cell that writes to standard error.
            print(f"Not yet: {fault}", file=sys.stderr if "NBGRADER_EXECUTION" in os.environ else sys.stdout)

    return marked


def _fault(check: Callable[..., None], answers: tuple[Any, ...]) -> str | None:
    if any(answer is ... for answer in answers):
        return "replace the ... with your answer."
    try:
        check(*answers)
    except AssertionError as error:
        return str(error)
    except NotImplementedError:
        return "write the function's body."
    except Exception as error:  # A wrong answer can fail in any way.
        return f"trying your answer raised {type(error).__name__}: {error}"
    return None
