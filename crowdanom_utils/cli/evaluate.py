"""The commands that read scores and results."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crowdanom_utils.cli.common import complain
from crowdanom_utils.errors import CrowdanomError, require_extra


def evaluate(
    scores: Annotated[
        Path, Argument(help="A folder that detect wrote, or a CSV file of clip, frame, score.")
    ],
    dataset: Annotated[
        str, Option(help="demo, ped1, ped2, avenue, umn-lawn, umn-indoor, umn-plaza or a folder.")
    ],
    data: Annotated[Path | None, Option(help="The folder of downloads. Default: CROWDANOM_DATA.")] = None,
    clip_column: Annotated[str, Option(help="The column of clip names or numbers.")] = "clip",
    frame_column: Annotated[str, Option(help="The column of frame numbers.")] = "frame",
    score_column: Annotated[str, Option(help="The column of scores.")] = "score",
    count_from: Annotated[int, Option(min=0, max=1, help="The number of each clip's first frame.")] = 0,
    absent_first: Annotated[
        int, Option(min=0, help="So many first frames of each clip have no row, and are left out.")
    ] = 0,
    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="1,234 is a little over 1. Seldom needed.")
    ] = False,
    negate: Annotated[
        bool, Option("--negate", help="Lower scores are more anomalous, as with PSNR.")
    ] = False,
    scale_per_clip: Annotated[
        bool,
        Option("--scale-per-clip", help="Stretch each clip's scores over 0-1, which no live camera can."),
    ] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print metric,value,low,high, to four decimals.")] = False,
) -> None:
    """Score a detector's output against a data set's labels."""
    from crowdanom_utils.evaluation.score_files import Layout
    from crowdanom_utils.experiments.scoring import evaluate_csv, evaluate_folder
    from crowdanom_utils.footage.catalog import load_dataset

    layout = Layout(clip_column, frame_column, score_column, count_from, absent_first, decimal_comma)
    if not scores.exists():
        raise CrowdanomError(f"{scores} does not exist. Give a folder that detect wrote, or a CSV file.")
    if scores.is_dir() and (layout != Layout() or negate or scale_per_clip):
        raise CrowdanomError(f"{scores} is a folder, so leave out the options that describe a CSV file.")
    labelled = load_dataset(dataset, data)
    notes = list(labelled.notes)
    if scores.is_dir():
        from crowdanom_utils.review.record import notices

        result = evaluate_folder(scores, labelled)
        names = (test.clip.name for test in labelled.test)
        notes += [f"{name}: {notice}" for name in names for notice in notices(scores / name)]
    else:
        result = evaluate_csv(scores, labelled, layout, negate=negate, scale_per_clip=scale_per_clip)

    if as_csv:
        typer.echo("metric,value,low,high")
        for name, figure in result.metrics.items():
            typer.echo(",".join([name, *("" if number is None else f"{number:.4f}" for number in figure)]))
    else:
        typer.echo(
            f"{labelled.title}, in percent, with 95% intervals from resampling its test clips\n{result:.2f}"
        )
    for note in (*notes, *result.notes):
        complain("Note", note)


def compare(
    out: Annotated[Path, Argument(help="The folder that reproduce wrote, or its metrics.csv.")] = Path(
        "runs"
    ),
    reference: Annotated[
        Path | None, Option(help="Another run to compare with. Default: the committed results.")
    ] = None,
) -> None:
    """Check a run against the committed results. The exit status is 1 if a figure is out of tolerance."""
    from crowdanom_utils.evaluation.compare import compare_runs
    from crowdanom_utils.experiments.notebook_files import COMMITTED

    agree, report = compare_runs(out, reference or COMMITTED)
    typer.echo(report)
    raise typer.Exit(0 if agree else 1)


def latex(table: Annotated[Path, Argument(help="A CSV file from results/ or from a run.")]) -> None:
    """Print a table as LaTeX."""
    require_extra("notebooks", "matplotlib")
    import pandas as pd

    from crowdanom_utils.plots.saving import as_latex

    try:
        typer.echo(as_latex(pd.read_csv(table)), nl=False)
    except ValueError as error:
        raise CrowdanomError(f"{table} is not a CSV file in UTF-8: {str(error).strip()}") from None
