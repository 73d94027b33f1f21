"""The commands that run the notebooks or copy them out."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from crowdanom_utils.errors import CrowdanomError, require_extra

_NOTEBOOK_MODULES = ("papermill", "ipykernel", "ipywidgets", "matplotlib", "skimage")

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The downloads, packed or unpacked. Or set CROWDANOM_DATA.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where everything is written.")]
Workers = Annotated[int, typer.Option(min=1, help="How many notebooks run at once.")]


class WithPairs(TyperCommand):
    """Makes each -p take two words, which Typer has no annotation for."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = iter(args)
        joined = [
            f"--parameter={' '.join(islice(words, 2))}" if word in ("-p", "--parameter") else word
            for word in words
        ]
        return super().parse_args(ctx, joined)


def reproduce(
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME...",
            help="demo (the default), ped1, ped2, avenue, umn-lawn, umn-indoor, umn-plaza or folders.",
        ),
    ] = None,
    more_datasets: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NAME")] = None,
    data: Data = None,
    out: Out = Path("runs"),
    only: Annotated[
        list[str] | None, typer.Option(metavar="NN", help="Run just this notebook. May be repeated.")
    ] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            "-p",
            metavar="NAME VALUE",
            help="Set a parameter in every notebook that has it. May be repeated.",
        ),
    ] = None,
    workers: Workers = 1,
) -> None:
    """Run the notebooks, and write their figures, tables and metrics."""
    require_extra("notebooks", *_NOTEBOOK_MODULES)
    from crowdanom_utils.experiments import choices, reproduction

    settings = {name: choices.parse_value(text) for name, text in _pairs(parameter).items()}
    datasets = list(dict.fromkeys([*(dataset or []), *(more_datasets or [])])) or ["demo"]
    chosen = choices.choose_notebooks(only or [])
    reproduction.reproduce(
        chosen, datasets, data=data, out=out, settings=settings, workers=workers, report=typer.echo
    )
    typer.echo(f"Figures, tables and executed notebooks are in {out}; see {out / 'metrics.csv'}")


def sweep(
    notebook: Annotated[str, typer.Argument(metavar="NN", help="The notebook's number.")],
    parameter: Annotated[
        list[str],
        typer.Option(
            "--parameter",
            "-p",
            metavar="NAME V1,V2,...",
            help="One axis of the grid. May be repeated; the first is the plot's horizontal axis.",
        ),
    ],
    dataset: Annotated[str, typer.Option(metavar="NAME", help="The data set.")] = "demo",
    data: Data = None,
    out: Out = Path("runs"),
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A metric to plot (default: the first three). May be repeated."),
    ] = None,
    workers: Workers = 2,
) -> None:
    """Run one notebook over a grid of parameters, and collect one table and plot."""
    require_extra("notebooks", *_NOTEBOOK_MODULES)
    from crowdanom_utils.experiments import choices, sweeps

    grid = {name: choices.parse_values(text) for name, text in _pairs(parameter).items()}
    [chosen] = choices.choose_notebooks([notebook])
    stem = sweeps.sweep(
        chosen, grid, dataset, data=data, out=out, metrics=metric or [], workers=workers, report=typer.echo
    )
    typer.echo(f"Wrote {stem}.csv and {stem}.png")


def notebooks(
    folder: Annotated[Path, typer.Argument(help="Where the copies go.")] = Path("notebooks"),
    force: Annotated[bool, typer.Option("--force", help="Replace copies that have been edited.")] = False,
    student: Annotated[bool, typer.Option("--student", help="Leave out the exercises' solutions.")] = False,
) -> None:
    """Copy the notebooks to a folder, to read and edit."""
    from crowdanom_utils.experiments.notebook_files import NOTEBOOKS, notebook_paths
    from crowdanom_utils.files import written_whole

    read: Callable[[Path], bytes] = Path.read_bytes
    if student:
        if folder.resolve() == NOTEBOOKS:
            raise CrowdanomError(f"{folder} holds the notebooks themselves. Choose another folder.")
        from crowdanom_utils.experiments.student import student_edition

        read = student_edition
    copies = {folder / path.name: read(path) for path in notebook_paths()}
    for path, content in copies.items():
        if path.exists() and not force and path.read_bytes() != content:
            raise CrowdanomError(
                f"{path} has been edited. Choose another folder, or replace it with --force."
            )
    for path, content in copies.items():
        with written_whole(path) as scratch:
            scratch.write_bytes(content)
    typer.echo(f'Copied {len(copies)} notebooks. Open them with: jupyter lab "{folder}"')


def _pairs(parameters: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for name, gap, text in (pair.partition(" ") for pair in parameters or []):
        if not gap or name in pairs or text.startswith("--"):
            raise CrowdanomError(f"Give -p {name} once, as two words: -p NAME VALUE.")
        pairs[name] = text
    return pairs
