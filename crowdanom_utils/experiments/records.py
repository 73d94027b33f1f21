"""What each notebook's run wrote, and whether that still holds.

OUT/<dataset>/settings.json             the settings in force, where they are not the defaults
OUT/<dataset>/<notebook>/record.json    one `Record`, beside the figures and tables that it lists
"""

import json
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from crowdanom_utils.errors import CrowdanomWarning
from crowdanom_utils.evaluation.published import published_value
from crowdanom_utils.experiments import provenance
from crowdanom_utils.files import written_whole

METRIC_KEY = ["dataset", "method", "protocol", "metric"]
METRIC_COLUMNS = [*METRIC_KEY, "value", "low", "high", "published"]
UNFINISHED = "unfinished"
"""The runner keeps a file of this name beside a record until the notebook's last cell has run."""
FORMATS = {"figure": (".png", ".pdf"), "table": (".csv", ".md", ".tex"), "scores": (".csv.gz",)}


@dataclass
class Record:
    """One notebook's run on one data set."""

    notebook: str
    dataset: str
    title: str
    fingerprint: str
    notes: list[str]
    settings: dict[str, Any]
    """Every parameter but dataset, data and out; the seed is among them."""
    defaults: dict[str, Any]
    versions: dict[str, str]
    started: str
    sources: dict[str, str] = field(default_factory=dict)
    """A hash of each module that the run computed with."""
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By "figures/NAME" or "tables/NAME": its `kind`, `counterpart` and whether it `shows_images`."""
    metrics: list[dict[str, Any]] = field(default_factory=list)
    gathers: bool = False

    def folder(self, out: Path) -> Path:
        """Where this run's files are, under the output folder `out`."""
        return out / self.dataset / self.notebook

    def files(self, out: Path, output: str) -> list[Path]:
        """The files of one of the `outputs`, one for each format."""
        return [self.folder(out) / f"{output}{suffix}" for suffix in FORMATS[self.outputs[output]["kind"]]]

    def save(self, out: Path) -> None:
        write_json(self.folder(out) / "record.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Record":
        return cls(**json.loads((folder / "record.json").read_text(encoding="utf-8")))


def write_json(path: Path, value: Any) -> None:
    """Write `value` as indented JSON, whole or not at all."""
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def forget(out: Path, dataset: str, notebook: str) -> None:
    """Remove what a notebook's last run recorded, and nothing else."""
    folder = out / dataset / notebook
    if (folder / "record.json").exists():
        record = Record.load(folder)
        (folder / "record.json").unlink()
        (folder / UNFINISHED).unlink(missing_ok=True)
        (folder / f"{notebook}.ipynb").unlink(missing_ok=True)
        for output in record.outputs:
            for path in record.files(out, output):
                path.unlink(missing_ok=True)


def settings_in_force(out: Path, dataset: str) -> dict[str, Any]:
    """The settings that the latest run on `dataset` asked for, over the notebooks' defaults."""
    path = out / dataset / "settings.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def put_in_force(out: Path, dataset: str, settings: dict[str, Any]) -> None:
    """From now on, only runs that agree with `settings` are current."""
    write_json(out / dataset / "settings.json", settings)


def departures(record: Record, in_force: dict[str, Any]) -> dict[str, Any]:
    """The record's settings that differ from those in force."""
    wanted = record.defaults | in_force
    return {name: value for name, value in record.settings.items() if value != wanted[name]}


def current_records(out: Path, *, asking: Record | None = None) -> list[Record]:
    """The runs under `out` that still hold, by data set and notebook. Any other is named in a warning."""
    records = [Record.load(path.parent) for path in sorted(out.glob("*/*/record.json"))]
    current = []
    for record in records:
        latest = max((each for each in records if each.dataset == record.dataset), key=lambda r: r.started)
        unfinished = (record.folder(out) / UNFINISHED).exists()
        in_force = settings_in_force(out, record.dataset)
        # The notebook that gathers is itself still running when it asks.
        if unfinished and record != asking:
            reason: str | None = "it did not finish"
        else:
            reason = _why_outdated(record, latest, in_force)
        if reason:
            message = f"{record.notebook} on {record.dataset} is left out until it is run again: {reason}."
            warnings.warn(message, CrowdanomWarning, stacklevel=2)
        else:
            current.append(record)
    return current


def _why_outdated(record: Record, latest: Record, in_force: dict[str, Any]) -> str | None:
    if changed := departures(record, in_force):
        return "it ran with " + ", ".join(f"{name} = {value!r}" for name, value in changed.items())
    if record.fingerprint != latest.fingerprint:
        return "the data has changed"
    if record.versions != latest.versions:
        return "the libraries have changed"
    for module, source in record.sources.items():
        if source != provenance.source_hash(module):
            return f"{module} has changed"
    if record.gathers and record is not latest:
        return f"{latest.notebook} has run since"
    return None


def metrics_table(records: list[Record]) -> pd.DataFrame:
    """The headline rows of `records`, one for each data set, method, protocol and metric."""
    rows = [{"dataset": record.dataset, **row} for record in records for row in record.metrics]
    table = pd.DataFrame(rows, columns=METRIC_COLUMNS).drop_duplicates(METRIC_KEY)
    table["published"] = [published_value(*key) for key in table[METRIC_KEY].itertuples(index=False)]
    return table.astype(dict.fromkeys(METRIC_COLUMNS[4:], float)).reset_index(drop=True)
