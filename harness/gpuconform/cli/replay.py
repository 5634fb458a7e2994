"""``gpuconform replay``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gpuconform.areas import reading
from gpuconform.cli.options import (
    CustomOption,
    DisruptiveOption,
    GoodEnvOption,
    TimeoutOption,
    TrustOption,
    absolute,
    parse_variables,
    taken_over,
)
from gpuconform.errors import InputError, write_error
from gpuconform.report.model import FAILING, CheckResult
from gpuconform.report.store import WORKLOAD, Run, load_run
from gpuconform.report.sub_cases import parts
from gpuconform.report.text import clipped, listed, printable
from gpuconform.report.trust import require_trust
from gpuconform.report.values import show_arguments
from gpuconform.runner.options import RunOptions

if TYPE_CHECKING:
    from gpuconform.runner.discovery.prober import Found
    from gpuconform.runner.replay.replayer import Failure, Replayer


def replay(
    run: Annotated[Path, Argument(help="The run folder that holds the failure.")],
    check: Annotated[str | None, Argument(help="The check's id. Default: every failure.")] = None,
    device: Annotated[
        str | None, Option(metavar="SEL", help="Where to repeat it. Default: where it failed.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a script and a report for the vendor.")
    ] = None,
    timeout: TimeoutOption = None,
    disruptive: DisruptiveOption = False,
    custom: CustomOption = None,
    sub_case: Annotated[
        str | None, Option(metavar="NAME", help="Repeat only this sub-case of the check.")
    ] = None,
    good: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="For --export: a run on a good driver. Default: its baselines."),
    ] = None,
    good_env: GoodEnvOption = None,
    trust: TrustOption = False,
) -> None:
    """Repeat a failure from its stored input. Exits 1 if it shows again, and 0 if not."""
    from gpuconform.runner.replay.replayer import stored_failures
    from gpuconform.runner.replay.vendor_report import vendor_report

    stored = load_run(run)
    failures = stored_failures(stored, check, device, sub_case)
    if export and len(failures) > 1:
        raise InputError(f"--export takes one check, such as {failures[0].result.id}")
    for path in (export, _report_path(export)) if export else ():
        if path.exists():
            raise InputError(f"{path} exists already")
    good_runs = [load_run(folder) for folder in good or ()]
    results, variables = [f.result for f in failures], parse_variables("--good-env", good_env)
    replayer = replayer_for(stored, results, custom, timeout, disruptive, trust, variables)
    outcomes = set()
    for failure in failures:
        target = replayer.device_for(failure, device)
        _announce(failure, target)
        result = (
            _export(replayer, failure, target, export)
            if export
            else replayer.replay(failure, target)
        )
        if export and result.outcome in FAILING:
            name = export.name if export.exists() else None
            text = vendor_report(failure.narrowed(), result, target.info, name, good_runs)
            _report_path(export).write_text(text, encoding="utf-8")
            print(f"  report: {_report_path(export)}")
        _tell(failure.result, result)
        outcomes.add(result.outcome)
    raise typer.Exit(1 if outcomes & FAILING else 0 if outcomes == {"pass"} else 3)


def replayer_for(
    stored: Run,
    results: list[CheckResult],
    custom: list[Path] | None,
    timeout: float | None,
    disruptive: bool,
    trust: bool,
    good: dict[str, str],
) -> "Replayer":
    """Return what repeats these results of a run, if what they hold may be executed."""
    from gpuconform.cli.terminal import stop_on_signals
    from gpuconform.runner.replay.replayer import Replayer

    workload = stored.folder / WORKLOAD
    if not custom and any(result.area in reading("custom") for result in results):
        custom = taken_over(stored, stored.info.given.custom, "--custom", trust, [])
    # A stored input may be a whole program, or hold text that becomes part of one.
    if inputs := sorted({r.id for r in results if any(p.counterexample for p in parts(r))}):
        require_trust(stored, f"the stored input of {listed(inputs)}", trust)
    options = RunOptions(
        runner=stored.info.runner,
        profile=stored.info.profile,
        seed=stored.info.seed,
        soak=stored.info.soak,
        timeout=stored.info.given.timeout if timeout is None else timeout,
        disruptive=disruptive,
        workload=str(workload.resolve()) if workload.exists() else None,
        custom=absolute(custom),
    ).checked()
    return Replayer(options, stop_on_signals(), good)


def _report_path(script: Path) -> Path:
    return script.parent / f"{script.name.removesuffix('.py')}.md"


def _export(replayer: "Replayer", failure: "Failure", target: "Found", script: Path) -> CheckResult:
    """Keep the script only if it records the failure."""
    if failure.result.id.startswith("custom.operator["):
        from gpuconform.recording.operator_script import write_script

        result = replayer.replay(failure, target)
        if result.outcome in FAILING:
            write_script(replayer.custom, result, script)
            print(f"  script: {script}")
        return result
    if target.info.backend == "host":
        raise InputError("a check on the host makes no driver calls to export")
    if failure.result.is_command:
        raise InputError("a command runs in a process of its own, whose calls cannot be exported")
    try:
        script.touch()
    except OSError as error:
        raise write_error(f"cannot write {script}", error) from None
    result = replayer.replay(failure.narrowed(), target, script)
    if script.exists():
        print(f"  script: {script}")
    elif result.outcome in FAILING:
        why = "".join(replayer.objections[-1:]) or "the recorded calls do not show the fault"
        print(f"  no script: {why}. `gpuconform package` has other kinds of script.", flush=True)
    else:
        print("  no script: it is recorded from a failing replay", flush=True)
    return result


def _announce(failure: "Failure", target: "Found") -> None:
    lines = [f"{failure.result.id} on {target.info.id}, driver {target.info.driver_version}"]
    if failure.result.counterexample:
        lines.append(f"  input: {show_arguments(failure.result.counterexample)}")
    print(printable("\n".join(lines)), flush=True)


def _tell(stored: CheckResult, result: CheckResult) -> None:
    from gpuconform.runner.job import UNUSED_INPUT

    lines = [f"  {result.outcome.upper()} (was {stored.outcome}) {result.message}".rstrip()]
    lines += [f"  {c.outcome} {c.name}: {clipped(c.message, 200)}" for c in result.sub_cases]
    if why := result.details.get(UNUSED_INPUT):
        lines.append(f"  the stored input was not used, and the seed's examples were: {why}")
    if result.revision != stored.revision:
        lines.append(f"  the check has been revised since ({stored.revision} → {result.revision})")
    if result.outcome != "pass":
        lines += [f"  clause: {result.clause}"] * bool(result.clause) + result.stderr.splitlines()
    print(printable("\n".join(lines)))
