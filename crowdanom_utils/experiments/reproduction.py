"""Running the notebooks on data sets, and summing up what they found."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.experiments import records
from crowdanom_utils.experiments.choices import check_settings
from crowdanom_utils.experiments.execution import Job, Report, refuse_to_replace, run_jobs
from crowdanom_utils.experiments.notebook_files import COMMITTED, gathers
from crowdanom_utils.footage.catalog import dataset_name, load_dataset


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
    jobs = [
        Job(notebook, dataset, data, out, settings, label=f"{notebook.stem} on {dataset}")
        for dataset in datasets
        for notebook in notebooks
    ]
    if out.resolve().is_relative_to(COMMITTED):
        raise CrowdanomError(f"{out} is for the committed results, which are an input. Choose another --out.")
    refuse_to_replace(jobs, [out / name for name in (*records.SUMMARIES, "summary")])
    folders = [out / dataset_name(dataset) for dataset in datasets]
    if len(set(folders)) < len(folders):
        raise CrowdanomError("Two of these data sets have one name. Give each its own --out.")
    for dataset in datasets:
        load_dataset(dataset, data)  # Downloads once, in plain sight, or fails before anything has run.
    before = {folder: records.settings_in_force(folder) for folder in folders}
    for folder in before:
        records.put_in_force(folder, dict(settings))
    last = [job for job in jobs if gathers(job.notebook)]
    failures = run_jobs([job for job in jobs if job not in last], workers=workers, report=report)
    failures += run_jobs(last, workers=1, report=report)
    if len(failures) == len(jobs):  # Settings that nothing could run with must not outdate the good runs.
        for folder, earlier in before.items():
            records.put_in_force(folder, earlier)
    records.write_summaries(records.current_records(out), out)
    if failures:
        raise CrowdanomError("; ".join(failures))
