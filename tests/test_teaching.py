"""The checks that answer a reader, and the student edition."""

import subprocess
import sys

import nbformat
import numpy as np
import pytest

from crowdanom_utils import agrees, exercise
from crowdanom_utils.experiments.notebook_files import notebook_paths
from crowdanom_utils.experiments.student import student_edition


def unwritten(number):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (lambda number: 2 * number, "Correct."),
        (lambda number: number, "Not yet: twice 3 is not 3."),
        (..., "Not yet: replace the ... with your answer."),
        (unwritten, "Not yet: write the function's body."),
        (6, "Not yet: trying your answer raised TypeError: 'int' object is not callable"),
    ],
)
def test_a_check_says_what_is_wrong(answer, says, capsys):
    @exercise
    def check(double):
        if double(3) != 6:
            raise AssertionError(f"twice 3 is not {double(3)}.")

    check(answer)
    assert capsys.readouterr().out == f"{says}\n"


@pytest.mark.parametrize(
    ("ours", "says"), [([1, 4.0001], "agree"), ([1, 5], "25.00%"), ([1], "shape"), ([1, np.nan], "differs")]
)
def test_agrees_answers_with_a_sentence(ours, says, capsys):
    assert agrees("The map", ours, [1, 4]) == (says == "agree")
    assert says in capsys.readouterr().out


def test_the_student_edition_differs_only_by_solutions_and_outputs(crowdanom, tmp_path):
    pytest.importorskip("nbgrader")
    done = crowdanom("notebooks", tmp_path, "--student")
    assert done.returncode == 0, done.stderr
    for path in notebook_paths():
        full, bare = (nbformat.read(each, 4) for each in (path, tmp_path / path.name))
        nbformat.validate(bare)
        for before, after in zip(full.cells, bare.cells, strict=True):
            tags = before.metadata.get("tags", ())
            assert after.source == ("# Room to try your answer out." if "solution" in tags else before.source)
            assert after.metadata.get("editable", True) == ("check" not in tags)
            assert not after.get("outputs") and "jupyter" not in after.metadata


def test_nbgrader_marks_the_student_edition(tmp_path):
    pytest.importorskip("nbgrader")
    notebook = nbformat.reads(student_edition(notebook_paths()[0]).decode(), 4)
    [answer] = [cell for cell in notebook.cells if cell.source == "stopped = ..."]
    answer.source = "stopped = np.stack([frames[busiest]] * 20)"
    nbformat.write(notebook, tmp_path / "answers.ipynb")
    line = [sys.executable, "-m", "nbgrader", "validate", "--Execute.timeout=600", "answers.ipynb"]
    marks = subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False).stdout
    assert "FAILED ON 2 CELL(S)" in marks
    assert "check_lights_up" in marks and "check_stopped" not in marks
