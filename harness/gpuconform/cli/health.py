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
    from gpuconform import verdict
    from gpuconform.views.publish import publish

    def rules() -> verdict.Policy:
        return verdict.load_policy(policy).expecting(expect_driver)

    if not suggest:
        status = publish(
            lambda: (verdict.judge_health(runs, rules()), None), "health", out, as_json
        )
        raise typer.Exit(status)
    if out or as_json:
        raise InputError("--suggest prints TOML, and goes with neither --out nor --json")
    typer.echo(verdict.suggest_floors(runs, rules()).encode(), nl=False)
