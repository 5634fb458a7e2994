"""From options to run folders: find the devices, list their checks, and run them."""

import os
import secrets
import shutil
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from dataclasses import replace as changed
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from gpuconform import __version__
from gpuconform.errors import GpuconformError, InputError, write_error
from gpuconform.gemm.workload import Workload
from gpuconform.masking import masked, with_masked
from gpuconform.process.child import InterruptedRunError, Stop
from gpuconform.process.forks import ForkServers
from gpuconform.report import selection, store, trust
from gpuconform.report.digest import save_digest
from gpuconform.report.figures import why_speed_is_not_judged
from gpuconform.report.folders import require_outside_runs
from gpuconform.report.model import (
    AREAS,
    FORMAT,
    Benchmark,
    DeviceInfo,
    DeviceReport,
    Given,
    Note,
    RunInfo,
)
from gpuconform.report.store import Run
from gpuconform.runner import environment, machine, setting, workload
from gpuconform.runner.budget import most_workers
from gpuconform.runner.discovery.devices import discover
from gpuconform.runner.discovery.prober import Discovery, Prober
from gpuconform.runner.job import Planned, Target
from gpuconform.runner.locks import Locks
from gpuconform.runner.options import RunOptions
from gpuconform.runner.schedule.alarm import Alarm, Certain
from gpuconform.runner.schedule.lane import Lane
from gpuconform.runner.schedule.loop import PATIENCE, ROUNDS, Loop
from gpuconform.runner.schedule.recorder import Excuse, Progress, Quirk, Recorder
from gpuconform.runner.schedule.stages import Chosen, Schedule
from gpuconform.runner.schedule.supervisor import WORKER, Supervisor, WorkerConfig
from gpuconform.runner.schedule.watch import watching


@dataclass(frozen=True)
class RunHooks:
    """The judgements that a run needs on its way, which are not the runner's to make."""

    excuse: Excuse
    quirk: Quirk
    admit: Callable[[list[DeviceInfo]], None]
    """Raises if the policy does not fit the devices that were found."""
    baselines_of: Callable[[list[DeviceInfo]], dict[str, list[tuple[str, str]]]]
    """For each device id: the baselines' folders, and the device's id in each."""
    disturbed: Callable[[Run], Chosen]
    """The benchmarks that have too few processes from a quiet machine."""
    suspects: Callable[[Run], Chosen]
    """The benchmarks to measure again."""
    is_calm: Callable[[Benchmark, DeviceReport], bool] = lambda *_: False
    certain: Certain = lambda *_: None
    promise: Mapping[str, float] = field(default_factory=dict)
    """By area: the higher, the sooner it runs."""
    seen_passing: Collection[str] = ()
    losses: Callable[[list[str], DeviceInfo], Collection[str]] = lambda *_: ()


def execute(
    sides: Sequence[tuple[RunOptions, Progress]],
    hooks_for: Callable[[list[Run]], RunHooks],
    stop: Stop,
) -> list[Run]:
    """Make one run, or a baseline and a candidate in turns. ``hooks_for`` takes the sides before.

    Once a folder exists, whatever happens is recorded in it.
    """
    runs: list[Run] = []
    schedules: list[Schedule] = []
    options, progress = sides[0]
    with ExitStack() as stack:
        problems = workload.read_inputs(options, progress.say)
        for own, shown in sides:
            hooks = hooks_for([*runs])
            with _variables(own.variables):
                run, schedule = stack.enter_context(_prepared(own, problems, hooks, shown, stop))
            runs.append(run)
            schedules += filter(None, [schedule])
        with _recorded(runs):
            if len(schedules) < len(sides):
                raise InterruptedRunError(next(filter(None, (r.info.interruption for r in runs))))
            loop = Loop(*schedules)
            with watching([lane.recorder for s in schedules for lane in s.lanes], run.info.notes):
                loop.run()
                if options.pairs:
                    loop.measure_again(hooks.suspects(run), options.pairs * 3 // 2)
                else:
                    loop.outlast_disturbance(
                        lambda: hooks.disturbed(run), PATIENCE[options.profile]
                    )
                    loop.measure_again(hooks.suspects(run))
            for each in runs:
                each.info.notes += workload.shortfalls(problems, each) if problems else ()
    return runs


def catalog_of(options: RunOptions, backends: Sequence[str]) -> dict[str, list[Planned]]:
    """List the checks of each backend, which needs no device."""
    with tempfile.TemporaryDirectory(prefix="gpuconform-") as scratch:
        config = WorkerConfig(options, Path(scratch), Stop(), budget=most_workers())
        return _list_checks([Target(backend=name) for name in backends], config)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder, and a run never overwrites another")
    require_outside_runs(folder)


@contextmanager
def _prepared(
    asked: RunOptions, problems: Workload | None, hooks: RunHooks, progress: Progress, stop: Stop
) -> Iterator[tuple[Run, Schedule | None]]:
    """Open the run folder. There is no schedule if the machine is unfit."""
    if asked.out:
        require_unused(Path(asked.out))
    budget, locks = 1 if asked.disruptive else most_workers(), Locks(stop, progress.say)
    with (
        tempfile.TemporaryDirectory(prefix="gpuconform-", ignore_cleanup_errors=True) as scratch,
        ForkServers(WORKER) as forks,
    ):
        options = workload.with_chosen(problems, replace(asked), Path(scratch))
        config = WorkerConfig(options, Path(scratch), stop, forks, budget)
        try:
            with locks.for_checks():
                found = _discover(config)
                if options.custom:
                    around = setting.survey([(each.target, each.info) for each in found.devices])
                    config = changed(config, setting=around)
                checks = _list_checks([each.target for each in found.devices], config)
        except machine.MachineError as error:
            run = _open_run(options, asked.as_given(), Discovery(), {})
            _close(run, str(error))
            yield run, None
            return
        for device in found.devices if options.disruptive else ():
            device.require_sole_client()
        hooks.admit([device.info for device in found.devices])
        run = _open_run(options, asked.as_given(), found, checks)
        options.run_folder = str(run.folder.resolve())
        baselines = hooks.baselines_of([device.info for device in found.devices])
        alarm = Alarm(run, hooks.certain, progress.say, stop if options.fail_fast else None)
        lanes, kinds = [], Counter((each.info.backend, each.info.kind) for each in found.devices)
        for device, report in zip(found.devices, run.devices, strict=True):
            info = device.info
            report.baselines = device.target.baselines = baselines.get(info.id, [])
            device.target.has_twin = kinds[info.backend, info.kind] > 1
            recorder = Recorder(
                report,
                run.folder,
                config.scratch,
                hooks.excuse,
                hooks.quirk,
                progress,
                alarm.consider,
            )
            rounds = _rounds(info, run, options)
            lanes.append(Lane(checks[info.backend], rounds, Supervisor(device, config), recorder))
            lanes[-1].seen_passing = hooks.seen_passing
            lanes[-1].losses = hooks.losses([check.id for check in lanes[-1].checks], info)
            if options.profile == "standard" and not options.pairs:
                lanes[-1].is_calm = hooks.is_calm
            shared = f"; {info.in_use}, so we keep to one context" if info.in_use else ""
            progress.say(f"{info.id}: {info.name}, driver {info.driver_version}{shared}")
        alarm.consider()
        yield run, Schedule(lanes, config, locks, progress, hooks.promise)


def _rounds(device: DeviceInfo, run: Run, options: RunOptions) -> int:
    """The host uses neither driver, so beside a device it gets no more than in any run."""
    if why_speed_is_not_judged(device, run):
        return 1
    usual = ROUNDS[options.profile]
    if device.backend == "host" and len(run.devices) > 1:
        return min(usual, options.pairs or usual)
    return options.pairs or usual


@contextmanager
def _variables(variables: Mapping[str, str]) -> Iterator[None]:
    """A backend lists its drivers from our own environment. The workers get a copy of it."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _recorded(runs: Sequence[Run]) -> Iterator[None]:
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


def _discover(config: WorkerConfig) -> Discovery:
    machine.require_fit(config.scratch)
    config.warm_up()
    prober = Prober(config.startup_seconds, config.stop, config.budget)
    found = discover(config.options.devices, prober)
    if found.failures or found.fallback_failed:
        machine.rule_out_for_discovery(config.scratch)
    return found


def _close(run: Run, interruption: str | None) -> None:
    run.info.finished = _now().isoformat()
    run.info.interruption = masked(interruption)
    run.info.complete = interruption is None
    for report in run.devices:
        report.complete = run.info.complete
        # Results arrive in whichever order the workers finish.
        places = {
            name: at for at, name in enumerate(run.info.expected_checks[report.device.backend])
        }
        report.checks = sorted(report.checks, key=lambda result: places[result.id])
    _save(run)
    with suppress(OSError, store.ReportError):  # The run is whole without it.
        save_digest(run.folder)


def _save(run: Run) -> None:
    for report in run.devices:
        store.save_device(run.folder, report)
    run.info.seal = trust.seal_for(run)
    store.save_info(run.folder, run.info)


def _list_checks(targets: Sequence[Target], config: WorkerConfig) -> dict[str, list[Planned]]:
    by_backend = {target.backend: target for target in targets}
    with ThreadPoolExecutor(config.budget) as pool:
        return dict(zip(by_backend, pool.map(config.list_checks, by_backend.values()), strict=True))


def _open_run(
    options: RunOptions, given: Given, found: Discovery, checks: dict[str, list[Planned]]
) -> Run:
    started = _now()
    devices = [device.info for device in found.devices]
    requirements = map(selection.parse_requirement, options.require)
    info = RunInfo(
        format=FORMAT,
        complete=False,
        run_id=f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        version=__version__,
        runner=options.runner,
        started=started.isoformat(),
        profile=options.profile,
        seed=options.seed,
        selection=options.selection(),
        expected_devices=[device.id for device in devices],
        expected_checks={backend: [c.id for c in listed] for backend, listed in checks.items()},
        discovery_failures=[with_masked(failure, "message") for failure in found.failures],
        unmet=selection.unmet_requirements(requirements, devices)
        + selection.unmet_driver(options.expect_driver, devices),
        notes=[*found.notes, *(Note(message=text) for text in options.notes)],
        environment=with_masked(environment.capture(), "variables", compared=True),
        given=given,
        suite_areas=list(AREAS),
        soak=options.soak,
    )
    folder = Path(options.out or Path("reports", info.run_id))
    try:
        # Of two runs that were given one folder, only one can make this.
        (folder / "devices").mkdir(parents=True)
        (folder / "artifacts").mkdir()
        store.save_info(folder, info)
        if options.workload:
            shutil.copyfile(options.workload, folder / store.WORKLOAD)
    except OSError as error:
        raise write_error(f"cannot start a run in {folder}", error) from None
    reports = [
        DeviceReport(
            format=FORMAT, complete=False, device=each, checks=[], benchmarks=[], run_id=info.run_id
        )
        for each in devices
    ]
    return Run(folder, info, reports)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
