"""A whole run: find the devices, list their checks, and fill a new run folder."""

import secrets
import shutil
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from gpuconform import __version__
from gpuconform.errors import GpuconformError, InputError, write_error
from gpuconform.masking import masked, with_masked
from gpuconform.report import selection, store
from gpuconform.report.figures import why_speed_is_not_judged
from gpuconform.report.model import AREAS, FORMAT, DeviceInfo, DeviceReport, Note, RunInfo
from gpuconform.report.store import Run
from gpuconform.runner import environment, machine, setting
from gpuconform.runner.budget import most_workers
from gpuconform.runner.discovery import Discovery, Found, Prober, discover
from gpuconform.runner.forks import ForkServers
from gpuconform.runner.job import Planned
from gpuconform.runner.locks import Locks
from gpuconform.runner.process import Stop
from gpuconform.runner.progress import Progress
from gpuconform.runner.recorder import Excuse, Quirk, Recorder
from gpuconform.runner.request import Request
from gpuconform.runner.schedule import PATIENCE, ROUNDS, Chosen, Lane, Schedule
from gpuconform.runner.supervisor import WORKER, Supervisor, Workshop
from gpuconform.runner.watch import watching


@dataclass(frozen=True)
class Advisers:
    """The judgements that a run needs on its way, which are not the runner's to make."""

    excuse: Excuse
    baselines_of: Callable[[list[DeviceInfo]], dict[str, list[tuple[str, str]]]]
    """For each device id: the baselines' folders, and the device's id in each."""
    disturbed: Callable[[Run], Chosen]
    """The benchmarks that have too few processes from a quiet machine."""
    suspects: Callable[[Run], Chosen]
    """The benchmarks to measure again."""
    quirk: Quirk | None = None


def execute(request: Request, advisers: Advisers, progress: Progress, stop: Stop) -> Run:
    """Carry out a request. Once the folder exists, whatever happens is recorded in it."""
    with prepared(request, advisers, progress, stop) as (run, schedule):
        if schedule:
            recorders = [lane.recorder for lane in schedule.lanes]
            with recorded(run), watching(recorders, run.info.notes):
                schedule.run()
                deadline = time.monotonic() + PATIENCE[request.profile]
                schedule.outlast_disturbance(lambda: advisers.disturbed(run), deadline)
                schedule.measure_again(advisers.suspects(run))
    return run


@contextmanager
def prepared(
    request: Request, advisers: Advisers, progress: Progress, stop: Stop
) -> Iterator[tuple[Run, Schedule | None]]:
    """Open the run folder. There is no schedule if the machine is unfit, and the run is over."""
    if request.out:
        require_unused(request.out)
    workers = 1 if request.disruptive else most_workers()
    locks = Locks(stop, progress.say)
    with (
        tempfile.TemporaryDirectory(prefix="gpuconform-", ignore_cleanup_errors=True) as scratch,
        ForkServers(WORKER) as forks,
    ):
        options, seconds = request.suite_options(), request.seconds_per_check
        workshop = Workshop(options, seconds, Path(scratch), stop, forks, workers)
        try:
            with locks.for_checks():
                found = _discover(request, workshop)
                if request.custom:
                    devices = [(device.target, device.info) for device in found.devices]
                    workshop.options.setting = setting.survey(devices, request.timeout)
                checks = _list_checks(request, found.devices, workshop)
        except machine.MachineError as error:
            run = _open_run(request, Discovery(), {})
            _close(run, str(error))
            yield run, None
            return
        if request.disruptive:
            for device in found.devices:
                device.require_sole_client()
        run = _open_run(request, found, checks)
        workshop.options.run_folder = str(run.folder.resolve())
        baselines = advisers.baselines_of([device.info for device in found.devices])
        lanes = []
        for device, report in zip(found.devices, run.devices, strict=True):
            report.baselines = device.target.baselines = baselines.get(device.info.id, [])
            recorder = Recorder(
                report, run.folder, workshop.scratch, advisers.excuse, progress, advisers.quirk
            )
            rounds = 1 if why_speed_is_not_judged(device.info, run) else ROUNDS[request.profile]
            lanes.append(
                Lane(checks[device.info.backend], rounds, Supervisor(device, workshop), recorder)
            )
            progress.say(
                f"{device.info.id}: {device.info.name}, driver {device.info.driver_version}"
                + (
                    f"; {device.info.in_use}, so we keep to one context"
                    if device.info.in_use
                    else ""
                )
            )
        yield run, Schedule(lanes, locks, stop, progress, workers, forks)


@contextmanager
def recorded(*runs: Run) -> Iterator[None]:
    """Close the runs after the block: as complete, or with the error that ended it."""
    try:
        for run in runs:
            _save(run)
        yield
        for run in runs:
            _close(run, None)
    except Exception as error:
        if not isinstance(error, GpuconformError | OSError):
            traceback.print_exc()
        for run in runs:
            # On a full disk this fails too; what is there already says that it is incomplete.
            with suppress(OSError):
                _close(run, str(error))


def _discover(request: Request, workshop: Workshop) -> Discovery:
    machine.require_fit(workshop.scratch)
    workshop.warm_up()
    prober = Prober(workshop.startup_seconds, workshop.stop, workshop.budget)
    found = discover(request.devices, prober)
    if found.failures or found.fallback_failed:
        machine.rule_out_for_discovery(workshop.scratch)
    return found


def _close(run: Run, interruption: str | None) -> None:
    run.info.finished = _now().isoformat()
    run.info.interruption = masked(interruption)
    run.info.complete = interruption is None
    for report in run.devices:
        report.complete = run.info.complete
        _put_in_order(report, run.info.expected_checks[report.device.backend])
    _save(run)


def _put_in_order(report: DeviceReport, expected: list[str]) -> None:
    """Results arrive in whichever order the workers finish."""
    places = {check_id: place for place, check_id in enumerate(expected)}
    report.checks.sort(key=lambda result: places[result.id])


def _save(run: Run) -> None:
    for report in run.devices:
        store.save_device(run.folder, report)
    store.save_info(run.folder, run.info)


def _list_checks(
    request: Request, devices: list[Found], workshop: Workshop
) -> dict[str, list[Planned]]:
    targets = {device.info.backend: device.target for device in devices}
    with ThreadPoolExecutor(workshop.budget) as pool:
        listings = {
            backend: pool.submit(
                workshop.list_checks, target, request.selected_areas, request.keyword
            )
            for backend, target in targets.items()
        }
    return {backend: listing.result() for backend, listing in listings.items()}


def _open_run(request: Request, found: Discovery, checks: dict[str, list[Planned]]) -> Run:
    started = _now()
    devices = [device.info for device in found.devices]
    info = RunInfo(
        format=FORMAT,
        complete=False,
        run_id=f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        version=__version__,
        runner=request.runner,
        started=started.isoformat(),
        profile=request.profile,
        seed=request.seed,
        selection=request.selection(),
        expected_devices=[device.id for device in devices],
        expected_checks={backend: [c.id for c in listed] for backend, listed in checks.items()},
        discovery_failures=[with_masked(failure, "message") for failure in found.failures],
        unmet=selection.unmet_requirements(request.requirements, devices)
        + selection.unmet_driver(request.expect_driver, devices),
        notes=[*found.notes, *(Note(message=text) for text in request.notes)],
        environment=with_masked(environment.capture(), "variables"),
        given=request.given or request.as_given(),
        suite_areas=list(AREAS),
        soak=request.soak,
    )
    folder = request.out or Path("reports", info.run_id)
    try:
        # Of two runs that were given one folder, only one can make this.
        (folder / "devices").mkdir(parents=True)
        (folder / "artifacts").mkdir()
    except OSError as error:
        raise write_error(f"cannot start a run in {folder}", error) from None
    store.save_info(folder, info)
    if request.workload:
        shutil.copyfile(request.workload, folder / store.WORKLOAD)
    reports = [
        DeviceReport(
            format=FORMAT,
            complete=False,
            device=device,
            checks=[],
            benchmarks=[],
            run_id=info.run_id,
        )
        for device in devices
    ]
    return Run(folder, info, reports)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and a run never overwrites another")


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
