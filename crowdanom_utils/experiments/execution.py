"""Executing notebooks through papermill, in this environment's own kernel."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.experiments import records
from crowdanom_utils.experiments.notebook_files import default_settings
from crowdanom_utils.files import written_whole
from crowdanom_utils.plots.display import NOTE_PREFIX, WIDGET_MIME

Report = Callable[[str], object]


class _OwnKernel(AsyncKernelManager):
    """With no folders to search, "python3" can only mean the Python that is running."""

    alive: ClassVar[WeakSet[Any]] = WeakSet()

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        self.alive.add(self)


@dataclass(frozen=True)
class Job:
    """One notebook on one data set. It ignores the settings that the notebook does not have."""

    notebook: Path
    dataset: str
    data: Path | None
    out: Path
    settings: Mapping[str, Any]
    label: str

    @property
    def folder(self) -> Path:
        return self.out / self.dataset / self.notebook.stem


def gathers(notebook: Path) -> bool:
    """Whether a notebook sums up the others, and so must run after them."""
    return notebook.name.startswith("07")


def execute(
    notebook: Path, executed: Path, parameters: Mapping[str, Any], *, cwd: Path | None = None
) -> None:
    """Run `notebook` and save it as `executed`, also when a cell fails, with widgets as still pictures."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            dict(parameters),
            kernel_name="python3",
            kernel_manager_class=_OwnKernel,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL", "--HistoryManager.enabled=False"],
            progress_bar=False,
            request_save_on_cell_execute=False,
            store_widget_state=False,
            cwd=cwd,
        )
    finally:
        if executed.exists():
            _drop_widgets(executed)


def run_jobs(jobs: Sequence[Job], *, workers: int, report: Report) -> list[str]:
    """Run `jobs`, `workers` at a time, and return a line for each that failed."""
    # Fewer threads would change the numbers, so kernels that share cores keep theirs and wait politely.
    if workers > 1:
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    told: set[str] = set()
    pool = ThreadPoolExecutor(workers)
    try:
        return [failure for failure in pool.map(lambda job: _run(job, report, told), jobs) if failure]
    except KeyboardInterrupt:
        pool.shutdown(wait=False, cancel_futures=True)
        for kernel in list(_OwnKernel.alive):  # Ctrl-C does not reach them by itself.
            if process := kernel.provisioner and kernel.provisioner.process:
                process.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _run(job: Job, report: Report, told: set[str]) -> str | None:
    known = default_settings(job.notebook)
    parameters = {name: value for name, value in job.settings.items() if name in known}
    parameters |= {"dataset": job.dataset, "data": job.data and str(job.data), "out": str(job.out)}
    executed = job.folder / job.notebook.name
    records.forget(job.out, job.dataset, job.notebook.stem)
    report(f"{job.label}: running")
    started = time.perf_counter()
    fault = None
    with written_whole(executed) as scratch:
        (job.folder / records.UNFINISHED).touch()
        try:
            execute(job.notebook, scratch, parameters)
        except papermill.PapermillExecutionError as error:
            cause = "" if error.ename == CrowdanomError.__name__ else f"{error.ename}: "
            fault = cause + " ".join(str(error.evalue).split())
        except DeadKernelError:
            fault = "the kernel died, perhaps for lack of memory"
    for note in _notes(executed):
        if note not in told:  # Every notebook repeats its data set's notes.
            told.add(note)
            warnings.warn(f"{job.label}: {note}", CrowdanomWarning, stacklevel=1)
    if not fault:
        (job.folder / records.UNFINISHED).unlink(missing_ok=True)
    report(f"{job.label}: {'failed' if fault else 'done'} in {time.perf_counter() - started:.0f} s")
    return fault and f"{job.label} failed: {fault} (see {executed})"


def _notes(executed: Path) -> list[str]:
    outputs = [output for cell in nbformat.read(executed, 4).cells for output in cell.get("outputs", ())]
    lines = [line for output in outputs for line in output.get("text", "").splitlines()]
    return [line.removeprefix(NOTE_PREFIX) for line in lines if line.startswith(NOTE_PREFIX)]


def _drop_widgets(executed: Path) -> None:
    notebook = nbformat.read(executed, 4)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            output.get("data", {}).pop(WIDGET_MIME, None)
    nbformat.write(notebook, executed)
