"""``gpuconform compare``: devices side by side, with no verdict."""

from pathlib import Path
from typing import Annotated

import typer


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    against: Annotated[
        str,
        typer.Option(
            metavar="DEVICE", help="The number or id of the device that speeds are relative to."
        ),
    ] = "1",
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Write a .html, .md or .csv file instead of printing. Repeatable."
        ),
    ] = None,
) -> None:
    """Show the devices of any runs side by side."""
    from rich.console import Console

    from gpuconform.report import publish, terminal
    from gpuconform.report.comparison import compare_runs
    from gpuconform.report.store import load_run

    comparison = compare_runs([load_run(folder) for folder in runs], against)
    if not out:
        terminal.print_comparison(Console(), comparison)
        return
    publish.write_comparison(out, comparison)
    for path in out:
        typer.echo(f"Report: {path}")
