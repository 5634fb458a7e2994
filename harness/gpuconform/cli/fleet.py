"""``gpuconform fleet``: the gate over the runs of many runners."""

from pathlib import Path
from typing import Annotated

import typer

from gpuconform.cli.gate import ExpectDriverOption, JsonOption, PolicyOption
from gpuconform.cli.options import split_at_commas
from gpuconform.report.verdict import Verdict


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
    from gpuconform import verdict
    from gpuconform.views.publish import publish

    def judge() -> tuple[Verdict, None]:
        rules, canary = (
            verdict.load_policy(policy).expecting(expect_driver),
            split_at_commas(runner),
        )
        return verdict.judge_fleet(baselines, candidates, rules, canary, autoscaled), None

    raise typer.Exit(publish(judge, "fleet", out, as_json))
