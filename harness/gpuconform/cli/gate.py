"""``gpuconform gate``: may the upgrade between two stored runs go out?"""

from pathlib import Path
from typing import Annotated

import typer

from gpuconform.report.verdict import Verdict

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
    from gpuconform import verdict
    from gpuconform.report.store import Run, load_run
    from gpuconform.views.publish import publish

    def judge() -> tuple[Verdict, Run]:
        after, rules = load_run(candidate), verdict.load_policy(policy).expecting(expect_driver)
        return verdict.gate(list(map(load_run, baselines)), after, rules), after

    raise typer.Exit(publish(judge, "gate", out, as_json))
