"""Running a notebook for the sake of another, which needs its files."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from papermill import PapermillExecutionError

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.experiments.execution import execute
from crowdanom_utils.experiments.notebook_files import NOTEBOOKS


@contextmanager
def run_aside(notebook: str, **parameters: Any) -> Iterator[Path]:
    """Yield the folder of a temporary run of a shipped notebook. The user's own runs stay as they are."""
    print(f"{notebook} has not been run with these parameters, so it runs now, unsaved.", file=sys.stderr)
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in parameters.items()}
    with TemporaryDirectory() as out:
        try:
            execute(NOTEBOOKS / f"{notebook}.ipynb", Path(out) / "executed.ipynb", plain | {"out": out})
        except PapermillExecutionError as error:
            raise CrowdanomError(f"{notebook} failed: {error.evalue}") from error
        yield next(Path(out).glob(f"*/{notebook}"))
