"""Each notebook's time on the synthetic scene, and how fast its slowest widget answers."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from harness import data_folder, print_table

from crowdanom_utils.experiments.execution import execute
from crowdanom_utils.experiments.notebook_files import gathers, notebook_paths

PROBE = (Path(__file__).parents[1] / "tools" / "move_controls.py").read_text(encoding="utf-8")


def measure(path: Path, scratch: Path) -> dict[str, object]:
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(PROBE))
    nbformat.write(notebook, copy := scratch / path.name)
    started = time.perf_counter()
    execute(copy, copy, {}, cwd=scratch)
    seconds = time.perf_counter() - started
    probe = nbformat.read(copy, 4).cells[-1]
    controls = json.loads(probe.outputs[-1].text.splitlines()[-1])
    return {
        "Notebook": path.stem,
        "Seconds": round(seconds - probe.metadata.papermill.duration, 1),
        "Slowest control (ms)": max((control["median_ms"] for control in controls), default=""),
    }


def main() -> None:
    data_folder()  # Accepted, as by every benchmark, but this one always uses the synthetic scene.
    with TemporaryDirectory() as scratch:
        rows = [measure(path, Path(scratch)) for path in sorted(notebook_paths(), key=gathers)]
    note = "One after another from an empty cache, with kernel start-up. A control is timed in the kernel."
    print_table("Notebooks on the synthetic scene", rows, note=note)


if __name__ == "__main__":
    main()
