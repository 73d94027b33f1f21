"""Run the notebooks in place on the synthetic scene, and leave only what is worth committing.

Usage: refresh_notebooks.py [NN ...]
"""

import os
import sys
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode
from PIL import Image

from crowdanom_utils.experiments.choices import choose_notebooks
from crowdanom_utils.experiments.execution import execute
from crowdanom_utils.experiments.notebook_files import gathers

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
SOLUTION_HEADING = "# Solution: click here to open it."


def tidy(notebook: NotebookNode) -> None:
    """Drop times, progress bars and whatever else belongs to one machine, and shrink the pictures."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        tags = cell.metadata.get("tags")
        cell.id, cell.metadata = f"cell-{number}", nbformat.from_dict({"tags": tags} if tags else {})
        if "solution" in (tags or ()):
            fold(cell)
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if "image/png" in output.get("data", {}):
                    output.data.pop("text/html", None)  # An explorer's second copy of its picture.
                    output.data["image/png"] = with_palette(output.data["image/png"])


def fold(solution: NotebookNode) -> None:
    """Hide a cell and its output. JupyterLab still shows the first line, so that line says what is there."""
    solution.source = f"{SOLUTION_HEADING}\n{solution.source.removeprefix(SOLUTION_HEADING).lstrip()}"
    solution.metadata.update(collapsed=True, jupyter={"source_hidden": True, "outputs_hidden": True})


def with_palette(png: str) -> str:
    picture = Image.open(BytesIO(b64decode(png))).convert("RGB")
    smaller = BytesIO()
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "png")
    return b64encode(smaller.getvalue()).decode("ascii")


def main() -> None:
    os.environ["TQDM_DISABLE"] = "1"
    with TemporaryDirectory() as scratch:
        for path in sorted(choose_notebooks(sys.argv[1:]), key=gathers):
            executed = Path(scratch) / path.name
            execute(path, executed, {}, cwd=Path(scratch))
            notebook = nbformat.read(executed, 4)
            tidy(notebook)
            nbformat.write(notebook, path)
            print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB", flush=True)


if __name__ == "__main__":
    main()
