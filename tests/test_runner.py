"""`reproduce`, `sweep` and `notebooks`, mostly on the quickest notebook."""

import json
import os

import nbformat
import pandas as pd
import pytest

from crowdanom_utils import errors
from crowdanom_utils.experiments import choices, reproduction
from crowdanom_utils.experiments.notebook_files import notebook_paths
from crowdanom_utils.plots.display import WIDGET_MIME


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "sede", "1"], "Did you mean 'seed'"),
        (["-p", "seed", "one"], "seed takes a value like 0"),
        (["-p", "seed"], "two words"),
        (["-p", "out", "x"], "--out"),
        (["--only", "42"], "no notebook '42'"),
        (["--dataset", "demo", "ped3"], "no data set 'ped3'"),
    ],
)
def test_a_mistake_is_one_line_before_anything_runs(crowdanom, tmp_path, arguments, message):
    done = crowdanom("reproduce", "--out", tmp_path / "out", *arguments)
    assert done.returncode == 1
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(errors.CrowdanomError, match=r"crowdanom\[deep\]"):
        choices.choose_notebooks([])
    assert len(choices.choose_notebooks(["4", "00"])) == 2


def test_reproduce_uses_its_own_kernel_and_drops_runs_with_other_parameters(crowdanom, tmp_path):
    stranger = tmp_path / "jupyter" / "kernels" / "python3"
    stranger.mkdir(parents=True)
    kernel = {"argv": ["no-such-python"], "display_name": "Another Python", "language": "python"}
    (stranger / "kernel.json").write_text(json.dumps(kernel), encoding="utf-8")
    out = tmp_path / "mes résultats"
    env = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}

    done = crowdanom("reproduce", "--only", "00", "-p", "change_level", "30", "--out", out, env=env)
    assert done.returncode == 0, done.stderr
    metrics = pd.read_csv(out / "metrics.csv")
    assert list(metrics) == ["dataset", "method", "protocol", "metric", "value", "low", "high", "published"]
    assert list(metrics["method"]) == ["frame-difference"]
    record = json.loads((out / "record.json").read_text(encoding="utf-8"))["demo"]
    assert record["parameters"] == {"00_start_here": {"seed": 0, "change_level": 30}}
    assert record["fingerprint"] and "numpy" in record["versions"]
    executed = (out / "demo" / "00_start_here" / "00_start_here.ipynb").read_text(encoding="utf-8")
    assert "image/png" in executed and WIDGET_MIME not in executed

    done = crowdanom("reproduce", "--only", "01", "--out", out)
    assert done.returncode == 0, done.stderr
    assert "00_start_here on demo is left out" in done.stderr and "change_level = 30" in done.stderr
    assert "frame-difference" not in set(pd.read_csv(out / "metrics.csv")["method"])


def test_a_failure_stops_no_other_notebook_and_07_runs_last(tmp_path):
    paths = []
    for name, ending in (("07_gather", "run.gather()"), ("08_broken", "1 / 0")):
        cells = [
            nbformat.v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]}),
            nbformat.v4.new_code_cell(
                f"from crowdanom_utils.experiments.run import Run\nrun = Run({name!r}, out=out)\n"
                f"run.metric({name!r}, 'causal', 'frame_auc', 50)\n{ending}"
            ),
        ]
        paths.append(tmp_path / f"{name}.ipynb")
        metadata = {"language_info": {"name": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), paths[-1])
    lines = []
    with (
        pytest.warns(errors.CrowdanomWarning, match="08_broken.*did not finish"),
        pytest.raises(errors.CrowdanomError, match="08_broken on demo failed: ZeroDivisionError"),
    ):
        reproduction.reproduce(
            paths, ["demo"], data=None, out=tmp_path / "out", settings={}, workers=2, report=lines.append
        )
    assert [line[:2] for line in lines] == ["08", "08", "07", "07"]
    assert list(pd.read_csv(tmp_path / "out" / "metrics.csv")["method"]) == ["07_gather"]


def test_a_sweep_collects_one_table_and_plot(crowdanom, tmp_path):
    done = crowdanom("sweep", "00", "-p", "change_level", "5,40", "-p", "seed", "1", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    [table] = tmp_path.glob("sweeps/*/sweep.csv")
    rows = pd.read_csv(table)
    assert rows[["change_level", "seed"]].values.tolist() == [[5, 1], [40, 1]]
    assert rows["value"].nunique() == 2
    assert table.with_suffix(".png").exists()


@pytest.mark.parametrize(
    ("text", "values"),
    [("1,2.5", [1, 2.5]), ("hft, motion", ["hft", "motion"]), ("[1,2],[3]", [[1, 2], [3]]), ("true", [True])],
)
def test_a_grid_axis_is_read_as_values(text, values):
    assert choices.parse_values(text) == values


def test_copying_the_notebooks_out_keeps_edits(crowdanom, tmp_path):
    assert crowdanom("notebooks", tmp_path).returncode == 0
    copies = notebook_paths(tmp_path)
    assert [path.name for path in copies] == [path.name for path in notebook_paths()]
    copies[0].write_text("mine", encoding="utf-8")
    assert "--force" in crowdanom("notebooks", tmp_path).stderr
    assert copies[0].read_text(encoding="utf-8") == "mine"
