"""``gpuconform fleet``: the gate over the runs of many runners."""

from pathlib import Path
from typing import Annotated

import typer

from gpuconform.cli.gate import ExpectDriverOption, JsonOption, PolicyOption
from gpuconform.cli.options import split_at_commas


def fleet(
    baselines: Annotated[
        Path, typer.Argument(metavar="BASELINES", help="A folder of runs of the old driver.")
    ],
    candidates: Annotated[
        Path, typer.Argument(metavar="CANDIDATES", help="A folder of runs of the new driver.")
    ],
    as_json: JsonOption = False,
    policy: PolicyOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write fleet.json, fleet.md, fleet.xml and fleet.html."),
    ] = None,
    expect_driver: ExpectDriverOption = None,
    runner: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,…", help="Judge only these, as a canary. * is any text. Repeatable."
        ),
    ] = None,
    autoscaled: Annotated[
        bool,
        typer.Option("--autoscaled", help="Expect each model to report again, not each name."),
    ] = False,
) -> None:
    """Judge an upgrade across runners, each against its own baseline or those of its model."""
    from rich.console import Console

    from gpuconform import verdict
    from gpuconform.report import publish, terminal

    if out:
        publish.refuse_run_folder(out)
    rules = verdict.load_policy(policy).expecting(expect_driver)
    canary = split_at_commas(runner)
    judged = verdict.judge_fleet(baselines, candidates, rules, canary, autoscaled)
    if as_json:
        typer.echo(publish.verdict_json(judged), nl=False)
    else:
        terminal.print_fleet(Console(), judged)
    if out:
        publish.write_fleet_views(out, judged)
        typer.echo(f"Report: {out / 'fleet.html'}", err=as_json)
    raise typer.Exit(judged.decision.exit_status)
