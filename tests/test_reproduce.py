"""`reproduce`, `sweep` and `notebooks`, mostly on the quickest notebook."""

import json
import os

import nbformat
import pandas as pd
import pytest

from crowdanom_utils import errors
from crowdanom_utils.cli.notebooks import notebooks as copy_notebooks
from crowdanom_utils.experiments import choices, notebook_files, reproduction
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


def notebook(folder, name, source, parameters="seed = 0"):
    opening = f"from crowdanom_utils import Run\nrun = Run({name!r}, out=out, seed=seed)\n"
    cells = [
        nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell(opening + source),
        nbformat.v4.new_code_cell("raise SystemError", metadata={"tags": ["solution"]}),
    ]
    path = folder / f"{name}.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}), path
    )
    return path


def reproduce(paths, out, **options):
    reproduction.reproduce(paths, ["demo"], **{"data": None, "out": out, "settings": {}} | options)


def test_a_failure_stops_no_other_notebook_and_readers_run_after_writers(tmp_path):
    paths = [
        notebook(tmp_path, name, f"run.metric({name!r}, 'causal', 'frame_auc', 50)\n{ending}")
        for name, ending in (("05_broken", "1 / 0"), ("06_reader", ""), ("07_gather", "run.gather()"))
    ]
    lines = []
    with (
        pytest.warns(errors.CrowdanomWarning, match="05_broken.*did not finish"),
        pytest.raises(errors.CrowdanomError, match=r"^05_broken on demo failed: ZeroDivisionError[^;]*$"),
    ):
        reproduce(paths, tmp_path / "out", workers=2, report=lines.append)
    assert [line[:2] for line in lines] == ["05", "05", "06", "06", "07", "07"]
    assert list(pd.read_csv(tmp_path / "out" / "metrics.csv")["method"]) == ["06_reader", "07_gather"]


def test_paths_and_parameters_arrive_as_given(tmp_path):
    value = [(1, 2), {3: 'é"\\'}, None, (0.5,)]
    source = "(run.own_folder / 'seen').write_text(ascii((out, boxes)))"
    (folder := tmp_path / "{b}").mkdir()
    out = tmp_path / "runs{a} {0}}"
    reproduce([notebook(folder, "90_a", source, "seed = 0\nboxes = ()")], out, settings={"boxes": value})
    assert (out / "demo" / "90_a" / "seen").read_text() == ascii((str(out), value))
    assert (out / "demo" / "90_a" / "90_a.ipynb").exists()


def test_a_wrong_parameter_leaves_the_last_good_run(tmp_path):
    source = (
        "import matplotlib.pyplot as plt\nassert seed >= 0\nplt.plot([1, 2])\nrun.figure(plt.gcf(), 'line')"
    )
    path, out = notebook(tmp_path, "90_a", source + "\nrun.metric('a', 'b', 'c', 1)"), tmp_path / "out"
    reproduce([path], out)
    before = {file: file.read_bytes() for file in out.rglob("*.*")}
    assert out / "demo" / "90_a" / "figures" / "line.pdf" in before
    with pytest.raises(errors.CrowdanomError, match=r"AssertionError.*failed\.ipynb"):
        reproduce([path], out, settings={"seed": -1})
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize("place", ["metrics.csv", "demo/09_your_own_video/camera.mp4"])
def test_no_output_replaces_an_input(tmp_path, place):
    video = tmp_path / place
    video.parent.mkdir(parents=True, exist_ok=True)
    video.write_bytes(b"mine")
    (tmp_path / "link.mp4").symlink_to(video)
    for options in ({"settings": {"video": str(tmp_path / "link.mp4")}}, {"data": video}):
        with pytest.raises(errors.CrowdanomError, match="could replace its input"):
            reproduce(choices.choose_notebooks(["09"]), tmp_path, **options)
    assert video.read_bytes() == b"mine"


def test_the_projects_own_files_are_never_an_output(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduction, "COMMITTED", tmp_path)
    with pytest.raises(errors.CrowdanomError, match="committed results"):
        reproduce(choices.choose_notebooks(["00"]), tmp_path)
    monkeypatch.setattr(notebook_files, "NOTEBOOKS", tmp_path)
    with pytest.raises(errors.CrowdanomError, match="the notebooks themselves"):
        copy_notebooks(tmp_path, force=True, student=True)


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
