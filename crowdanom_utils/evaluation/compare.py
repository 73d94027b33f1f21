"""Comparing one run's headline figures with another's, within stated tolerances."""

from pathlib import Path

from crowdanom_utils.errors import CrowdanomError
from crowdanom_utils.evaluation.published import METRIC_KEY, is_rate, is_timing
from crowdanom_utils.tables import read_columns

STEADY_METHODS = ("motion", "fused", "data")
"""These draw no random numbers that matter, so only rounding differs between machines."""


def tolerance(method: str, metric: str, reference: float) -> float:
    """How far a figure may lie from its reference, in the figure's own unit.

    Training a mixture or a network amplifies the rounding of another processor much as another seed would.
    """
    if method == "data":
        return 0.0
    if is_rate(metric):
        return 1.0 if method in STEADY_METHODS else 3.0 if method == "hft" else 5.0
    return {"training_components": 0.02 * reference, "mixture_components": 6.0}.get(metric, 0.25 * reference)


def compare_runs(run: Path, reference: Path) -> tuple[bool, str]:
    """Whether two output folders, or two metrics.csv files, agree; and a report. They must share a figure."""
    ours, theirs = _read(run), _read(reference)
    allowed = {key: tolerance(key[1], key[3], abs(theirs[key])) for key in theirs if key in ours}
    if not allowed:
        names = ", ".join(dict.fromkeys(key[0] for key in theirs))
        raise CrowdanomError(
            f"{run} has none of the reference's figures. Run crowdanom reproduce on: {names}."
        )
    outliers = [
        f"DIFFERS {' '.join(key)}: {ours[key]:.2f} against {theirs[key]:.2f}, tolerance {limit:.2f}"
        for key, limit in allowed.items()
        if abs(ours[key] - theirs[key]) > limit + 1e-9
    ]
    lines = [*outliers, f"{len(allowed) - len(outliers)} of {len(allowed)} figures are within tolerance."]
    for side, figures in (("reference", theirs), ("run", ours)):
        if alone := [" ".join(key[:2]) for key in figures if key not in allowed]:
            lines.append(
                f"Not compared: {len(alone)} that only the {side} has ({', '.join(dict.fromkeys(alone))})."
            )
    return not outliers, "\n".join(lines)


def _read(place: Path) -> dict[tuple[str, ...], float]:
    path = place / "metrics.csv" if place.is_dir() else place
    if not path.is_file():
        raise CrowdanomError(f"There is no {path}. Name a folder that crowdanom reproduce wrote.")
    table = read_columns(path, [*METRIC_KEY, "value"])
    keys = zip(*(table.texts[column] for column in METRIC_KEY), strict=True)
    return {
        key: value for key, value in zip(keys, table.numbers("value"), strict=True) if not is_timing(key[3])
    }
