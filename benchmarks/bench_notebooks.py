"""Each notebook's time on the synthetic scene, and how fast its slowest widget answers."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from harness import data_folder, print_table

from crowdanom_utils.experiments.execution import execute, gathers
from crowdanom_utils.experiments.notebook_files import notebook_paths

# Appended to each notebook: moves every control of every explorer, and prints the worst median.
MOVE_CONTROLS = """
def _slowest_ms():
    import statistics, time, ipywidgets
    from crowdanom_utils.plots.widgets import EXPLORER_CLASS

    medians = []
    for box in list(ipywidgets.widgets.widget._instances.values()):
        for control in box.children[0].children if EXPLORER_CLASS in getattr(box, "_dom_classes", ()) else ():
            if hasattr(control, "options"):
                moves = [("index", index % len(control.options)) for index in range(1, 6)]
            elif hasattr(control, "max"):
                moves = [("value", (control.min * (6 - step) + control.max * step) / 6) for step in range(6)]
            else:
                moves = [("value", step % 2 == 0) for step in range(5)]
            times = []
            for move in moves:
                started = time.perf_counter()
                setattr(control, *move)
                times.append(time.perf_counter() - started)
            medians.append(statistics.median(times))
    return round(1000 * max(medians)) if medians else ""
print(_slowest_ms())
"""


def measure(path: Path, scratch: Path) -> dict[str, object]:
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_CONTROLS))
    nbformat.write(notebook, copy := scratch / path.name)
    started = time.perf_counter()
    execute(copy, copy, {}, cwd=scratch)
    seconds = time.perf_counter() - started
    probe = nbformat.read(copy, 4).cells[-1]
    return {
        "Notebook": path.stem,
        "Seconds": round(seconds - probe.metadata.papermill.duration, 1),
        "Slowest control (ms)": probe.outputs[-1].text.split("\n")[-2],
    }


def main() -> None:
    data_folder()  # Accepted, as by every benchmark, but this one always uses the synthetic scene.
    with TemporaryDirectory() as scratch:
        rows = [measure(path, Path(scratch)) for path in sorted(notebook_paths(), key=gathers)]
    note = "One after another from an empty cache, with kernel start-up. A control is timed in the kernel."
    print_table("Notebooks on the synthetic scene", rows, note=note)


if __name__ == "__main__":
    main()
