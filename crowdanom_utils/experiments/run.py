"""One notebook's run: its data set, its cache, and the figures, tables and metrics that it leaves."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import pandas as pd
from IPython.core.getipython import get_ipython
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from crowdanom_utils.errors import CrowdanomError, CrowdanomWarning
from crowdanom_utils.experiments import provenance, records
from crowdanom_utils.experiments.cache import CACHE_VARIABLE, Cache
from crowdanom_utils.experiments.notebook_files import NOTEBOOKS, as_json, default_settings
from crowdanom_utils.experiments.score_files import write_scores
from crowdanom_utils.footage.catalog import load_dataset
from crowdanom_utils.plots import display, saving, style

P = ParamSpec("P")
T = TypeVar("T")


class Run:
    """Made in every notebook's first cells. It replaces that notebook's earlier outputs for the data set.

    `folder` is OUT/<dataset>; the figures, tables and record go to `own_folder`, OUT/<dataset>/<notebook>.
    """

    def __init__(
        self,
        notebook: str,
        *,
        dataset: str = "demo",
        data: str | Path | None = None,
        out: str | Path = "runs",
        seed: int = 0,
    ) -> None:
        style.use_style()
        display.register()
        self.dataset = load_dataset(dataset, data)
        for note in self.dataset.notes:
            warnings.warn(note, CrowdanomWarning, stacklevel=2)
        self.seed = seed
        self.out = Path(out)
        self.folder = self.out / dataset
        self.own_folder = self.folder / notebook
        self._cache = Cache(Path(os.environ.get(CACHE_VARIABLE, self.out / "cache")), self.dataset)

        defaults, settings = _defaults_and_settings(notebook, seed)
        self._record = records.Record(
            notebook=notebook,
            dataset=dataset,
            title=self.dataset.title,
            fingerprint=self.dataset.fingerprint,
            notes=list(self.dataset.notes),
            settings=settings,
            defaults=defaults,
            versions=provenance.versions(),
            started=datetime.now(UTC).isoformat(timespec="microseconds"),
        )
        records.forget(self.out, dataset, notebook)
        in_force = records.settings_in_force(self.out, dataset)
        if changed := records.departures(self._record, in_force):
            records.put_in_force(self.out, dataset, in_force | changed)
        self._save()

    def __repr__(self) -> str:
        return f"{self._record.notebook} on {self.dataset.title}, seed {self.seed}"

    def cached(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`function(*args, **kwargs)`, computed once for all notebooks that share the output folder."""
        return self._cache(function, *args, **kwargs)

    def figure(self, figure: Figure, name: str, *, counterpart: str | None = None) -> None:
        """Stamp `figure` with the data set's title, save it as PNG and PDF, show it and close it."""
        stem = self.own_folder / "figures" / name
        png = saving.save_figure(figure, stem, stamp=self.dataset.title)
        self._list(f"figures/{name}", "figure", counterpart, saving.shows_images(figure))
        display.show_png(png, description=f"Figure: {name}")

    def table(self, table: pd.DataFrame, name: str, *, counterpart: str | None = None) -> pd.DataFrame:
        """Save `table` as CSV, Markdown and LaTeX, and return it for display. Round it first."""
        saving.save_table(table, self.own_folder / "tables" / name)
        self._list(f"tables/{name}", "table", counterpart, False)
        return table

    def scores(self, method: str, scores: Sequence[ArrayLike]) -> None:
        """Keep one array of scores for each test clip, in a file that `crowdanom evaluate` reads."""
        write_scores(self.own_folder / "scores" / f"{method}.csv.gz", self.dataset, scores)
        self._list(f"scores/{method}", "scores", None, False)

    def metric(
        self,
        method: str,
        protocol: str,
        metric: str,
        value: float,
        low: float | None = None,
        high: float | None = None,
    ) -> None:
        """Record a headline row of metrics.csv, in place of this run's earlier one. Rates are in percent."""
        if not math.isfinite(value):
            raise CrowdanomError(f"{method} {protocol} {metric} is {value}; a headline row needs a number")
        key = {"method": method, "protocol": protocol, "metric": metric}
        numbers = {"value": value, "low": low, "high": high}
        row = key | {
            name: round(float(number), 4) if number is not None and math.isfinite(number) else None
            for name, number in numbers.items()
        }
        self._record.metrics = [old for old in self._record.metrics if not key.items() <= old.items()] + [row]
        self._save()

    def gather(self) -> list[records.Record]:
        """The current runs under OUT, of every data set. Running any of this data set's outdates this one."""
        self._record.gathers = True
        self._save()
        return records.current_records(self.out, asking=self._record)

    def _list(self, output: str, kind: str, counterpart: str | None, shows_images: bool) -> None:
        self._record.outputs[output] = {
            "kind": kind,
            "counterpart": counterpart,
            "shows_images": shows_images,
        }
        self._save()

    def _save(self) -> None:
        for module in provenance.loaded_modules():
            if module not in self._record.sources and ".plots" not in module:
                self._record.sources[module] = provenance.source_hash(module)
        self._record.save(self.out)


def _defaults_and_settings(notebook: str, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The shipped notebook's parameters, and the values that they have in this kernel."""
    path = NOTEBOOKS / f"{notebook}.ipynb"
    defaults = {"seed": 0} | (default_settings(path) if path.exists() else {})
    shell = get_ipython()
    variables = shell.user_ns if shell else {}
    return defaults, as_json(
        {name: variables.get(name, value) for name, value in defaults.items()} | {"seed": seed}
    )
