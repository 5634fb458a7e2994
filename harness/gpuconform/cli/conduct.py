"""Joining the runner to the verdict: one run, from the request to the exit status."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.text import Text

from gpuconform import verdict
from gpuconform.cli.progress import ConsoleProgress
from gpuconform.cli.signals import stop_on_signals
from gpuconform.cli.workload_shares import shortfalls
from gpuconform.custom import load_commands, load_manifests
from gpuconform.gemm.library import override_library
from gpuconform.gemm.workload import Workload, read_workload
from gpuconform.report import publish, terminal
from gpuconform.report.model import DeviceInfo, RecordedVerdict
from gpuconform.report.store import WORKLOAD, Run, save_info
from gpuconform.report.text import printable
from gpuconform.runner.alternation import SIDES, Side, alternate
from gpuconform.runner.progress import Progress
from gpuconform.runner.request import Request
from gpuconform.runner.run import Advisers, execute, require_unused


def conduct(request: Request, baselines: list[Run], policy: verdict.Policy) -> int:
    """Run, judge and publish, and return the exit status."""
    with (
        ConsoleProgress(Console(stderr=True)) as progress,
        TemporaryDirectory() as scratch,
    ):
        request, workload = _with_inputs_read(request, Path(scratch), progress)
        run = execute(request, _advisers(baselines, policy), progress, stop_on_signals())
    return _conclude(run, baselines, policy, workload, Console())


def conduct_both(
    request: Request, sides: Sequence[Mapping[str, str]], pairs: int, policy: verdict.Policy
) -> int:
    """Make a baseline and a candidate in turns, under each side's variables, and gate them."""
    out = request.out or Path("reports", f"{datetime.now(UTC):%Y%m%d-%H%M%S}-ab")
    require_unused(out)
    expecting = policy.expecting(request.expect_driver)
    with (
        ConsoleProgress(Console(stderr=True)) as progress,
        TemporaryDirectory() as scratch,
    ):
        request, workload = _with_inputs_read(request, Path(scratch), progress)
        before, after = (replace(request, out=out / name) for name in SIDES)
        baseline, candidate = alternate(
            Side(replace(before, expect_driver=None), sides[0]),
            Side(after, sides[1]),
            partial(_advisers, policy=expecting),
            pairs,
            progress,
            stop_on_signals(),
        )
    _conclude(baseline, [], policy, workload, Console(quiet=True))
    return _conclude(candidate, [baseline], expecting, workload, Console())


def _advisers(baselines: list[Run], policy: verdict.Policy) -> Advisers:
    return Advisers(
        excuse=partial(verdict.known_issue_for, policy=policy),
        baselines_of=partial(_locate_in_baselines, baselines),
        disturbed=verdict.disturbed,
        suspects=lambda run: verdict.suspects(baselines, run, policy),
        quirk=partial(verdict.quirk_for, policy=policy),
    )


def _conclude(
    run: Run,
    baselines: list[Run],
    policy: verdict.Policy,
    workload: Workload | None,
    console: Console,
) -> int:
    run.info.notes += shortfalls(workload, run) if workload else ()
    standing = verdict.judge_run(run, policy)
    gated = verdict.gate(baselines, run, policy) if baselines else None
    final = gated or standing
    run.info.verdict = RecordedVerdict(
        decision=final.decision,
        headline=final.headline,
        baselines=[baseline.run_id for baseline in gated.baselines] if gated else [],
    )
    try:
        save_info(run.folder, run.info)
        publish.write_run_views(run, standing, gated)
        if gated:
            publish.write_gate_views(run.folder, gated, run)
    finally:
        if gated:
            terminal.print_gate(console, gated, run)
        else:
            terminal.print_run(console, run, standing)
    page = run.folder / ("gate.html" if gated else "index.html")
    console.print(Text(printable(f"Report: {page}")), soft_wrap=True)
    return final.decision.exit_status


def _with_inputs_read(
    request: Request, scratch: Path, progress: Progress
) -> tuple[Request, Workload | None]:
    """Refuse a bad library, manifest or workload now, not minutes into the run."""
    override_library()
    load_manifests(request.custom)
    load_commands(request.custom)
    request = replace(request, given=request.as_given())
    if request.workload is None:
        return request, None
    workload = read_workload(request.workload)
    progress.say(workload.summary())
    # Workers get the few chosen problems, and need not read a long log again.
    workload.save(scratch / WORKLOAD)
    return replace(
        request, workload=scratch / WORKLOAD, notes=[*request.notes, workload.summary()]
    ), workload


def _locate_in_baselines(
    baselines: list[Run], devices: list[DeviceInfo]
) -> dict[str, list[tuple[str, str]]]:
    places: dict[str, list[tuple[str, str]]] = {}
    for baseline in baselines:
        earlier = [report.device for report in baseline.devices]
        for before, now in verdict.pair_devices(earlier, devices):
            places.setdefault(now.id, []).append((str(baseline.folder.resolve()), before.id))
    return places
