"""``gpuconform package``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gpuconform.cli.gate import PolicyOption
from gpuconform.cli.options import (
    CustomOption,
    DisruptiveOption,
    GoodEnvOption,
    TrustOption,
    parse_variables,
)
from gpuconform.errors import InputError
from gpuconform.report.text import counted, one_line


def package(
    run: Annotated[Path, Argument(help="The run folder that was NO-GO, or failed.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    baseline: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Gate against this run. Default: the run's own gate."),
    ] = None,
    good_env: GoodEnvOption = None,
    known: Annotated[
        bool, Option("--known", help="Report the known issues that the run met, instead.")
    ] = False,
    policy: PolicyOption = None,
    custom: CustomOption = None,
    disruptive: DisruptiveOption = False,
    trust: TrustOption = False,
) -> None:
    """Write a report and a tried script for each cause, to send to the vendor."""
    from gpuconform import verdict
    from gpuconform.cli.replay import replayer_for
    from gpuconform.report.store import load_run, load_verdict
    from gpuconform.report.verdict import GateVerdict, Harm
    from gpuconform.runner.replay.package import Packer
    from gpuconform.runner.replay.vendor_report import contents
    from gpuconform.runner.run import require_unused
    from gpuconform.verdict.causes import one_by_one
    from gpuconform.verdict.single_run import known_causes

    stored, rules, gate = load_run(run), verdict.load_policy(policy), None
    good = parse_variables("--good-env", good_env)
    require_unused(out)
    if baseline:
        gate = verdict.gate(list(map(load_run, baseline)), stored, rules)
    elif (stored.folder / "gate.json").exists():
        found = load_verdict(stored.folder / "gate.json")
        gate = found if isinstance(found, GateVerdict) else None
    found_causes = (
        known_causes(stored) if known else (gate or verdict.judge_run(stored, rules)).causes
    )
    if not (causes := list(one_by_one(found_causes))):
        advice = "give --baseline to gate it, or --known for its known issues"
        raise InputError(
            f"{run} met no known issue" if known else f"{run} has no cause of a NO-GO: {advice}"
        )
    subjects = {subject for cause in causes for subject in cause.subjects}
    results = [each for report in stored.devices for each in report.checks if each.id in subjects]
    replayer = replayer_for(stored, results, custom, None, disruptive, trust, good)
    lines = []
    for folder, cause, needs, why_none in Packer(stored, gate, replayer).pack(causes, out):
        lines.append((folder.name, cause, needs))
        tried = "its script shows it" + ", and not on the good driver" * bool(good)
        print(one_line(f"{folder}: {cause.summary}"))
        print(f"  {tried if needs else f'a report alone: {why_none}'}", flush=True)
        if cause.harm is Harm.OWN_WORK:
            print("  it holds your own code, data or output: read it before you send it")
    (out / "README.md").write_text(contents(lines, bool(good)), encoding="utf-8")
    scripts = sum(bool(needs) for *_, needs in lines)
    typer.echo(one_line(f"{counted(len(lines), 'report')}, {counted(scripts, 'script')}: {out}"))
