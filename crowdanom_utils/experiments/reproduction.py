"""Running the notebooks on data sets, and summing up what they found."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.evaluation.published import is_timing
from crowdanom_utils.experiments import records
from crowdanom_utils.experiments.choices import check_settings
from crowdanom_utils.experiments.execution import Job, Report, gathers, run_jobs
from crowdanom_utils.experiments.notebook_files import as_json
from crowdanom_utils.files import written_whole
from crowdanom_utils.footage.catalog import load_dataset

SUMMARIES = ("metrics.csv", "timings.csv", "record.json")


def reproduce(
    notebooks: Sequence[Path],
    datasets: Sequence[str],
    *,
    data: Path | None,
    out: Path,
    settings: Mapping[str, Any],
    workers: int = 1,
    report: Report = print,
) -> None:
    """Run each notebook on each data set. A failure is raised once the others have run."""
    check_settings(notebooks, settings)
    for dataset in datasets:
        load_dataset(dataset, data)  # Downloads once, in plain sight, or fails before anything has run.
    for name in SUMMARIES:
        (out / name).unlink(missing_ok=True)
    for dataset in datasets:
        records.put_in_force(out, dataset, as_json(dict(settings)))
    jobs = [
        Job(notebook, dataset, data, out, settings, label=f"{notebook.stem} on {dataset}")
        for dataset in datasets
        for notebook in notebooks
    ]
    last = [job for job in jobs if gathers(job.notebook)]
    failures = run_jobs([job for job in jobs if job not in last], workers=workers, report=report)
    failures += run_jobs(last, workers=1, report=report)
    write_summaries(records.current_records(out), out)
    if failures:
        raise CrowdanomError("; ".join(failures))


def write_summaries(current: list[records.Record], folder: Path) -> None:
    """Write the `SUMMARIES` of these runs. Timings never repeat, so they are kept out of metrics.csv."""
    table = records.metrics_table(current)
    timed = table["metric"].map(is_timing).astype(bool)
    for name, rows in (("metrics.csv", table[~timed]), ("timings.csv", table[timed])):
        with written_whole(folder / name) as scratch:
            rows.to_csv(scratch, index=False, lineterminator="\n")
    datasets: dict[str, Any] = {}
    for run in current:
        about: dict[str, Any] = {"title": run.title, "fingerprint": run.fingerprint, "notes": run.notes}
        about |= {"seed": run.settings["seed"], "versions": run.versions, "parameters": {}}
        datasets.setdefault(run.dataset, about)["parameters"][run.notebook] = run.settings
    records.write_json(folder / "record.json", datasets)
