"""``gpuconform compare``: devices side by side, with no verdict."""

from pathlib import Path
from typing import Annotated

import typer

from gpuconform.errors import InputError

_MOST_RUNS = 100
"""That are found in folders. All are held in memory, and each device is a column."""


def compare(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN_OR_FOLDER...", help="Runs, or folders of runs.")
    ],
    against: Annotated[
        str,
        typer.Option(
            metavar="DEVICE", help="The number or id of the device that speeds are relative to."
        ),
    ] = "1",
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Write a .html, .md, .csv or .json file instead. Repeatable."
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every table, and not just the first screen.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the comparison as JSON.")] = False,
) -> None:
    """Show which device is faster, which is odd, and which driver version broke what."""
    from rich.console import Console

    from gpuconform.compare.comparison import compare_runs
    from gpuconform.compare.slowdowns import with_slowdowns
    from gpuconform.report.store import load_run
    from gpuconform.views import publish

    comparison = with_slowdowns(compare_runs(list(map(load_run, _run_folders(runs))), against))
    if out:
        publish.write_comparison(out, comparison)
    if as_json:
        typer.echo(publish.comparison_json(comparison), nl=False)
    elif everything:
        publish.print_comparison(Console(), comparison)
    elif not out:
        publish.print_overview(Console(), comparison)
    for path in out or ():
        typer.echo(f"Report: {path}", err=as_json)


def _run_folders(paths: list[Path]) -> list[Path]:
    """Keep the user's order, which numbers the devices, and any run that is given twice."""
    from gpuconform.report.folders import find_runs

    folders = [folder for path in paths for folder in find_runs([path])]
    if len(folders) > max(_MOST_RUNS, len(paths)):
        raise InputError(
            f"these folders hold {len(folders):,} runs, and compare takes {_MOST_RUNS}: "
            "name fewer, or use `gpuconform health`"
        )
    return folders
