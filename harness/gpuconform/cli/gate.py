"""``gpuconform gate``: may the upgrade between two stored runs go out?"""

from pathlib import Path
from typing import Annotated

import typer

JsonOption = Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")]
PolicyOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Thresholds, required devices and waivers, in TOML."),
]


ExpectDriverOption = Annotated[
    str | None, typer.Option(metavar="VERSION", help="Fail unless the driver has this version.")
]


def gate(
    baselines: Annotated[
        list[Path],
        typer.Argument(metavar="BASELINE...", help="One or more run folders of the old driver."),
    ],
    candidate: Annotated[
        Path, typer.Argument(metavar="CANDIDATE", help="The run folder of the new driver.")
    ],
    as_json: JsonOption = False,
    policy: PolicyOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write gate.json, gate.md, gate.xml and gate.html here."),
    ] = None,
    expect_driver: ExpectDriverOption = None,
) -> None:
    """Judge an upgrade: GO (exit 0), NO-GO (1) or INCONCLUSIVE (3)."""
    from rich.console import Console

    from gpuconform import verdict
    from gpuconform.report import publish, terminal
    from gpuconform.report.store import load_run

    if out:
        publish.refuse_run_folder(out)
    after = load_run(candidate)
    rules = verdict.load_policy(policy).expecting(expect_driver)
    judged = verdict.gate(list(map(load_run, baselines)), after, rules)
    if as_json:
        typer.echo(publish.verdict_json(judged), nl=False)
    else:
        terminal.print_gate(Console(), judged, after)
    if out:
        publish.write_gate_views(out, judged, after)
        typer.echo(f"Report: {out / 'gate.html'}", err=as_json)
    raise typer.Exit(judged.decision.exit_status)
