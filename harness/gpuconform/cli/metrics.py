"""``gpuconform metrics``: verdicts and benchmarks for Prometheus."""

from pathlib import Path
from typing import Annotated

import typer


def metrics(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Runs, folders of runs, gate.json, fleet.json or health.json."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Replace this file in one step, instead of printing."),
    ] = None,
) -> None:
    """Print stored verdicts and benchmarks as OpenMetrics."""
    from gpuconform import verdict
    from gpuconform.report.folders import find_runs, oldest_first, require_outside_runs
    from gpuconform.report.store import load_run, load_verdict
    from gpuconform.report.verdict import Decision
    from gpuconform.views import publish
    from gpuconform.views.formats.openmetrics import Metrics

    if out:
        require_outside_runs(out)
    verdicts = [path for path in sources if path.is_file() and path.name != "run.json"]
    found = Metrics()
    for run in map(load_run, oldest_first(find_runs([p for p in sources if p not in verdicts]))):
        judged = run.info.verdict or verdict.judge_run(run, verdict.Policy())
        found.add_run(run, Decision(judged.decision))
    for path in verdicts:
        found.add_verdict(load_verdict(path))
    if out:
        publish.write_file(out, found.render())
    else:
        typer.echo(found.render(), nl=False)
