"""``gpuconform health``: is each machine as fast as its peers, and as the policy expects?"""

from pathlib import Path
from typing import Annotated

import typer

from gpuconform.cli.gate import ExpectDriverOption, JsonOption, PolicyOption
from gpuconform.errors import InputError


def health(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN_OR_FOLDER...", help="Runs, or folders of runs.")
    ],
    as_json: JsonOption = False,
    policy: PolicyOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write health.json, .md, .xml and .html here."),
    ] = None,
    expect_driver: ExpectDriverOption = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Print [[expect]] floors that these machines meet.")
    ] = False,
) -> None:
    """Judge machines by their peers and the policy's floors, with no baseline."""
    from rich.console import Console

    from gpuconform import verdict
    from gpuconform.report import publish, terminal
    from gpuconform.verdict.health import judge_health, suggest_floors

    if suggest and (out or as_json):
        raise InputError("--suggest prints TOML, and goes with neither --out nor --json")
    if out:
        publish.refuse_run_folder(out)
    rules = verdict.load_policy(policy).expecting(expect_driver)
    if suggest:
        typer.echo(suggest_floors(runs, rules).encode(), nl=False)
        return
    judged = judge_health(runs, rules)
    if as_json:
        typer.echo(publish.verdict_json(judged), nl=False)
    else:
        terminal.print_health(Console(), judged)
    if out:
        publish.write_health_views(out, judged)
        typer.echo(f"Report: {out / 'health.html'}", err=as_json)
    raise typer.Exit(judged.decision.exit_status)
