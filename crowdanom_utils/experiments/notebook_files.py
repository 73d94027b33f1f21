"""Where the notebooks are, and which parameters each one has."""

import ast
import json
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them beside it.
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
COMMITTED = NOTEBOOKS.parent / "results"
READS_FROM = {"06": "05"}
"""A notebook that reads another's files runs after it."""

PLACES = ("dataset", "data", "out")
"""The parameters that say where a run reads and writes. All others are its settings."""


def notebook_paths(folder: Path = NOTEBOOKS) -> list[Path]:
    """The numbered notebooks in `folder`, in reading order."""
    return sorted(folder.glob("[0-9][0-9]_*.ipynb"))


def gathers(notebook: Path | str) -> bool:
    """Whether a notebook sums up the others, and so must run after them."""
    return Path(notebook).name.startswith("07")


def default_settings(notebook: Path) -> dict[str, Any]:
    """What the cell tagged `parameters` assigns, less the `PLACES`, as JSON values."""
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    source = "\n".join(
        "".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ())
    )
    defaults = {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for line in ast.parse(source).body
        if isinstance(line, ast.Assign)
    }
    return as_json({name: value for name, value in defaults.items() if name not in PLACES})


def as_json(values: dict[str, Any]) -> dict[str, Any]:
    """`values` as they come back from a JSON file, so that recorded and live ones can be compared."""
    return json.loads(json.dumps(values, default=str))
