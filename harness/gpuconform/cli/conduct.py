"""Joining the runner to the verdict: one run, from the request to the exit status."""

from functools import partial

from rich.console import Console

from gpuconform import verdict
from gpuconform.cli.progress import ConsoleProgress
from gpuconform.cli.signals import stop_on_signals
from gpuconform.report import publish, terminal
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import Run
from gpuconform.report.text import printable
from gpuconform.runner.progress import Progress
from gpuconform.runner.request import Request
from gpuconform.runner.run import Advisers, execute


def conduct(request: Request, baselines: list[Run], policy: verdict.Policy) -> int:
    """Run, judge and publish, and return the exit status."""
    advisers = Advisers(
        excuse=partial(verdict.known_issue_for, policy=policy),
        baselines_of=partial(_locate_in_baselines, baselines),
        suspects=lambda run: verdict.suspects(baselines, run, policy),
    )
    with ConsoleProgress(Console(stderr=True)) as progress:
        _read_inputs(request, progress)
        run = execute(request, advisers, progress, stop_on_signals())
    console = Console()
    standing = verdict.judge_run(run, policy)
    gated = verdict.gate(baselines, run, policy) if baselines else None
    try:
        publish.write_run_views(run, standing)
        if gated:
            publish.write_gate_views(run.folder, gated, run)
    finally:
        if gated:
            terminal.print_gate(console, gated, run)
        else:
            terminal.print_run(console, run, standing)
    page = run.folder / ("gate.html" if gated else "index.html")
    print(printable(f"Report: {page}"))
    return (gated or standing).decision.exit_status


def _read_inputs(request: Request, progress: Progress) -> None:
    """Refuse a bad library, workload or manifest now, not minutes into the run."""
    if "gemm" in request.selected_areas:
        from gpuconform.gemm.library import override_library

        override_library()
    if request.workload:
        from gpuconform.gemm.workload import read_workload

        progress.say(read_workload(request.workload).summary())
    if request.custom:
        from gpuconform.custom import load_manifests

        load_manifests(request.custom)


def _locate_in_baselines(
    baselines: list[Run], devices: list[DeviceInfo]
) -> dict[str, list[tuple[str, str]]]:
    places: dict[str, list[tuple[str, str]]] = {}
    for baseline in baselines:
        earlier = [report.device for report in baseline.devices]
        for before, now in verdict.pair_devices(earlier, devices):
            places.setdefault(now.id, []).append((str(baseline.folder.resolve()), before.id))
    return places
