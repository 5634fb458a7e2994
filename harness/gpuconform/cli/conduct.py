"""The pipeline of ``run`` and ``ab``: options → run → judge → publish."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.console import Console

from gpuconform import verdict
from gpuconform.cli.progress import ConsoleProgress, SideProgress
from gpuconform.cli.terminal import stop_on_signals
from gpuconform.report.model import DeviceInfo, RecordedVerdict
from gpuconform.report.store import Run, save_info
from gpuconform.runner.options import RunOptions
from gpuconform.runner.run import RunHooks, execute
from gpuconform.verdict.early import EarlyVerdict, promise_of_areas, seen_passing
from gpuconform.verdict.inherited import faults_in
from gpuconform.verdict.policy.waivers import known_losses
from gpuconform.verdict.speed.floors import require_matching_devices
from gpuconform.verdict.speed.remeasure import is_calm
from gpuconform.views import publish

SIDES = ("baseline", "candidate")


def conduct(
    sides: Sequence[RunOptions],
    baselines: list[Run],
    policy: verdict.Policy,
    minutes: float | None = None,
    keep: Callable[[Run], None] | None = None,
) -> int:
    """Make each side's run, judge the last against all before it, and return the exit status."""
    expecting = policy.expecting(sides[-1].expect_driver)
    *earlier, candidate = make_runs(sides, baselines, expecting, minutes)
    for run in earlier:
        conclude(run, [], policy, Console(quiet=True))
    status = conclude(candidate, [*baselines, *earlier], expecting, Console())
    if keep:
        keep(candidate)
    return status


def make_runs(
    sides: Sequence[RunOptions],
    baselines: list[Run],
    policy: verdict.Policy,
    minutes: float | None = None,
) -> list[Run]:
    with ConsoleProgress(Console(stderr=True)) as progress:
        shown = [SideProgress(progress, name) for name in SIDES] if sides[1:] else [progress]
        return execute(
            list(zip(sides, shown, strict=True)),
            lambda before: _hooks([*baselines, *before], policy, sides[-1].fail_fast),
            stop_on_signals(minutes),
        )


def _hooks(baselines: list[Run], policy: verdict.Policy, fail_fast: bool) -> RunHooks:
    return RunHooks(
        is_calm=partial(is_calm, policy=policy),
        certain=EarlyVerdict(baselines, policy).certain
        if baselines or fail_fast
        else lambda *_: None,
        promise=promise_of_areas(baselines),
        seen_passing=seen_passing(baselines),
        losses=known_losses,
        excuse=partial(verdict.known_issue_for, policy=policy),
        quirk=partial(verdict.quirk_for, policy=policy),
        admit=partial(require_matching_devices, policy),
        baselines_of=partial(_locate_in_baselines, baselines),
        disturbed=verdict.disturbed,
        suspects=lambda run: verdict.suspects(baselines, run, policy),
    )


def conclude(run: Run, baselines: list[Run], policy: verdict.Policy, console: Console) -> int:
    standing = verdict.judge_run(run, policy)
    gated = verdict.gate(baselines, run, policy) if baselines else None
    final = gated or standing
    run.info.verdict = RecordedVerdict(
        decision=final.decision,
        headline=final.headline,
        baselines=[baseline.run_id for baseline in gated.baselines] if gated else [],
        faults=faults_in(gated.reasons) if gated else [],
    )
    try:
        save_info(run.folder, run.info)
        page = publish.write_run_views(run, standing, gated)
    finally:
        publish.show(console, final, run)
    publish.show_path(console, page)
    return final.decision.exit_status


def _locate_in_baselines(
    baselines: list[Run], devices: list[DeviceInfo]
) -> dict[str, list[tuple[str, str]]]:
    places: dict[str, list[tuple[str, str]]] = {}
    for baseline in baselines:
        earlier = [report.device for report in baseline.devices]
        for before, now in verdict.pair_devices(earlier, devices):
            places.setdefault(now.id, []).append((str(baseline.folder.resolve()), before.id))
    return places
