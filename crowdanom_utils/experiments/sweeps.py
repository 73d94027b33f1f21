"""One notebook over a grid of parameters."""

import os
import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from matplotlib.figure import Figure

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.experiments import records
from crowdanom_utils.experiments.cache import FOLDER_VARIABLE
from crowdanom_utils.experiments.choices import check_settings
from crowdanom_utils.experiments.execution import Job, Report, refuse_to_replace, run_jobs
from crowdanom_utils.footage.catalog import dataset_name, load_dataset
from crowdanom_utils.plots import saving, style

MAX_POINTS = 1000


def sweep(
    notebook: Path,
    grid: Mapping[str, Sequence[Any]],
    dataset: str,
    *,
    data: Path | None,
    out: Path,
    metrics: Sequence[str] = (),
    workers: int = 2,
    report: Report = print,
) -> Path:
    """Run `notebook` at every point of `grid`; return the path of the table and plot, less their suffixes."""
    if not 0 < (count := prod(map(len, grid.values()))) <= MAX_POINTS:
        raise CrowdanomError(f"The grid has {count} points; a sweep takes 1 to {MAX_POINTS}.")
    folder = out / "sweeps" / f"{notebook.stem}-{dataset_name(dataset)}-{'-'.join(grid)}"
    jobs = {}
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        check_settings([notebook], point)
        label = ", ".join(f"{name} = {value!r}" for name, value in point.items())
        jobs[label] = Job(notebook, dataset, data, folder / joblib.hash(label)[:8], point, label)
    refuse_to_replace(list(jobs.values()), list(folder.glob("sweep.*")))
    title = load_dataset(dataset, data).title

    os.environ.setdefault(FOLDER_VARIABLE, str(out / "cache"))  # What the grid leaves alone is computed once.
    failures = run_jobs(list(jobs.values()), workers=workers, report=report)
    rows = [
        {**job.settings, **row, "folder": job.out.name}
        for job in jobs.values()
        if not (job.folder / "failed.ipynb").exists()
        for row in records.metrics_table(records.current_records(job.out)).to_dict("records")
    ]
    if rows:
        table = pd.DataFrame(rows)
        saving.save_table(table, folder / "sweep")
        saving.save_figure(
            _plot(table, list(grid), _metrics_to_plot(table, metrics)), folder / "sweep", data=title
        )
    if failures or not rows:
        raise CrowdanomError("; ".join(failures) or f"{notebook.stem} records no metric to collect.")
    return folder / "sweep"


def _metrics_to_plot(table: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    known = list(table["metric"].unique())
    if unknown := [name for name in wanted if name not in known]:
        message = f"There is no metric {unknown[0]!r} to plot. There are: {', '.join(known)}."
        warnings.warn(message, CrowdanomWarning, stacklevel=2)
    return [name for name in wanted if name in known] or known[:3]


def _plot(table: pd.DataFrame, names: list[str], metrics: list[str]) -> Figure:
    """A panel for each metric, against the first parameter, with a line for each value of the others."""
    style.use_style()
    across, *others = names
    if pd.api.types.is_numeric_dtype(table[across]):
        table = table.sort_values(across, kind="stable")
    else:
        table = table.assign(**{across: table[across].map(str)})
    lines = table["method"] + ", " + table["protocol"]
    for name in others:
        lines += f", {name} = " + table[name].map(str)
    looks = {line: style.series(number) | {"label": line} for number, line in enumerate(lines.unique())}
    figure = Figure(figsize=(3.4 * len(metrics) + 2.5, 3.4))
    handles = {}
    for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        for line, rows in table[table["metric"] == metric].groupby(lines, sort=False):
            [handles[line]] = axes.plot(rows[across], rows["value"], **looks[line])
            axes.vlines(rows[across], rows["low"], rows["high"], color=looks[line]["color"], alpha=0.4)
        axes.set(xlabel=across, ylabel=metric)
    figure.legend(handles=list(handles.values()), loc="outside right center", title="Bars: 95% intervals")
    return figure
