"""The committed notebooks: their shape, their printed numbers, their exercises and their widgets."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import crowdanom_utils
from crowdanom_utils.experiments import records
from crowdanom_utils.experiments.execution import gathers
from crowdanom_utils.experiments.notebook_files import NOTEBOOKS, default_settings, notebook_paths
from crowdanom_utils.plots.display import WIDGET_MIME

SOLUTION = re.compile(r"<details>\s*<summary>Solution</summary>.*?```python\n(.*?)```", re.DOTALL)
each_notebook = pytest.mark.parametrize(
    "path", sorted(notebook_paths(), key=gathers), ids=lambda path: path.stem
)


def solutions(notebook):
    return [
        code
        for cell in notebook.cells
        if cell.cell_type == "markdown"
        for code in SOLUTION.findall(cell.source)
    ]


def exercises(notebook):
    """Each exercise's question, answer, check and solution."""
    cells = notebook.cells
    return [
        cells[at - 1 : at + 3] for at, cell in enumerate(cells) if "answer" in cell.metadata.get("tags", ())
    ]


def nbval(path, folder, **variables):
    """Run a copy of the notebook in a fresh kernel, compare its outputs, then run its solutions."""
    notebook = nbformat.read(path, 4)
    silence = "import io, sys\nsys.stderr = io.StringIO()"  # Committed notebooks keep no standard error.
    added = [
        nbformat.v4.new_code_cell(code, metadata={"tags": ["nbval-ignore-output"]})
        for code in (silence, *solutions(notebook))
    ]
    notebook.cells = [added[0], *notebook.cells, *added[1:]]
    nbformat.write(notebook, folder / path.name)
    (folder / "pictures.cfg").write_text(
        "[in HTML]\nregex: base64,[\\w+/=]+\nreplace: PICTURE\n", encoding="utf-8"
    )
    line = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "nbval.plugin",
        "--nbval",
        "--nbval-current-env",
        "-xq",
        path.name,
    ]
    line += ["--nbval-sanitize-with", "pictures.cfg"]
    env = os.environ | {"TQDM_DISABLE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    return subprocess.run(line, cwd=folder, env=env, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """One folder for all notebooks, so that they share a cache as a user's do."""
    return tmp_path_factory.mktemp("notebooks")


def test_all_ten_are_there():
    assert [path.name[:2] for path in notebook_paths()] == [f"{number:02d}" for number in range(10)]


@each_notebook
def test_shape(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert 1 - len(code) / len(notebook.cells) >= 0.35
    assert max(len(cell.source.splitlines()) for cell in code) <= 30
    opening = notebook.cells[0].source.lower()
    assert [word for word in ("?", "reads", "writes", "take") if word not in opening] == []
    assert "next" in " ".join(cell.source for cell in notebook.cells[-6:]).lower()
    [parameters] = [cell for cell in code if "parameters" in cell.metadata.get("tags", ())]
    assert re.findall(r"^(\w+) =", parameters.source, re.MULTILINE)[:4] == ["dataset", "data", "out", "seed"]
    assert default_settings(path)["seed"] == 0
    assert len(solutions(notebook)) + len(exercises(notebook)) in (2, 3)
    for number, (question, *cells) in enumerate(exercises(notebook), 1):
        assert question.source.startswith(f"**Exercise {number}.**")
        for cell, tag in zip(cells, ("answer", "check", "solution"), strict=True):
            assert tag in cell.metadata.tags
        assert cells[-1].metadata.jupyter == {"source_hidden": True, "outputs_hidden": True}


@each_notebook
def test_committed_with_pictures_and_nothing_of_one_machine(path):
    text = path.read_text(encoding="utf-8")
    assert len(text) < 1.5e6
    assert "image/png" in text and WIDGET_MIME not in text
    assert not re.findall(r"(?<![\w/+])/(?:root|tmp|work|home|Users)/", text)
    assert all(
        set(cell["metadata"]) <= {"tags", "jupyter", "collapsed"} for cell in json.loads(text)["cells"]
    )


@each_notebook
def test_printed_numbers_and_solutions(path, workspace):
    before = set(workspace.iterdir())
    done = nbval(path, workspace)
    assert done.returncode == 0, done.stdout[-4000:]
    assert {new.name for new in set(workspace.iterdir()) - before} <= {
        path.name,
        "runs",
        ".pytest_cache",
        "pictures.cfg",
    }


def test_a_broken_formula_fails_the_comparison(tmp_path):
    package = tmp_path / "crowdanom_utils"
    shutil.copytree(Path(crowdanom_utils.__file__).parent, package)
    with (package / "evaluation" / "roc.py").open("a", encoding="utf-8") as source:
        source.write(
            "\n_area = Curve.auc\nCurve.auc = lambda *args, **kwargs: 0.99 * _area(*args, **kwargs)\n"
        )
    done = nbval(NOTEBOOKS / "00_start_here.ipynb", tmp_path, PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert "Cell outputs differ" in done.stdout and "Frame AUC" in done.stdout


def test_two_workers_give_the_metrics_of_one(crowdanom, workspace, tmp_path):
    chosen = [path for path in notebook_paths() if path.name[:2] in ("00", "04")]
    one_by_one = [workspace / "runs" / "demo" / path.stem for path in chosen]
    for path, folder in zip(chosen, one_by_one, strict=True):
        if not folder.exists():
            nbval(path, workspace)
    done = crowdanom("reproduce", "--only", "00", "--only", "04", "--workers", "2", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    together = pd.read_csv(tmp_path / "metrics.csv")
    alone = records.metrics_table([records.Record.load(folder) for folder in one_by_one])
    assert len(together) > 4
    pd.testing.assert_frame_equal(together, alone.merge(together[records.METRIC_KEY]), rtol=0, atol=1e-9)
