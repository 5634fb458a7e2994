"""What the history keeps of a run: a few kilobytes, which outlast the run itself."""

import hashlib

import msgspec
from msgspec import field

from gpuconform.report.figures import figures, why_speed_is_not_judged
from gpuconform.report.identity import serials_of
from gpuconform.report.model import FAILING, FORMAT, Benchmark, DeviceReport, Record
from gpuconform.report.store import Run
from gpuconform.verdict.baselines import devices_of
from gpuconform.verdict.speed.timings import by_host_clock


class Timing(Record, kw_only=True, gc=False):
    seconds: float
    problem: str
    """Equal where two timings solved the same problem."""
    by_host: bool = False


class DeviceEntry(Record, kw_only=True):
    id: str
    driver: str
    failing: list[str] = field(default_factory=list)
    intermittent: list[str] = field(default_factory=list)
    """Those of the failing checks that passed when they were run again."""
    timings: dict[str, Timing] = field(default_factory=dict)


class Entry(Record, kw_only=True):
    format: int
    run_id: str
    started: str
    scope: str
    """Equal for the runs of one profile, seed and selection."""
    decision: str | None = None
    baselines: list[str] = field(default_factory=list)
    serials: list[str] = field(default_factory=list)
    devices: list[DeviceEntry] = field(default_factory=list)
    remeasures: str | None = None
    """The id of the run whose place it takes."""
    complete: bool = True
    """An unfinished run has no timings, and may not have reached a check that would fail."""


def entry_for(run: Run) -> Entry:
    info = run.info
    return Entry(
        format=FORMAT,
        run_id=info.run_id,
        started=info.started,
        scope=_digest(info.profile, info.seed, info.selection),
        decision=info.verdict.decision if info.verdict else None,
        baselines=info.verdict.baselines if info.verdict else [],
        serials=sorted(serials_of(devices_of(run))),
        devices=[_device_entry(report, run) for report in run.devices],
        remeasures=info.remeasures,
        complete=run.complete,
    )


def _device_entry(report: DeviceReport, run: Run) -> DeviceEntry:
    device = report.device
    failing = [result for result in report.checks if result.outcome in FAILING]
    measured = figures(report) if run.complete and not why_speed_is_not_judged(device, run) else {}
    return DeviceEntry(
        id=device.id,
        driver=device.driver_version,
        failing=[result.id for result in failing],
        intermittent=[result.id for result in failing if result.recurrence == "intermittent"],
        timings={
            name: Timing(
                seconds=figure.seconds,
                problem=_problem(figure.benchmark),
                by_host=by_host_clock(figure.benchmark, device),
            )
            for name, figure in measured.items()
            if figure.benchmark.primary and not figure.benchmark.is_size
        },
    )


def _problem(of: Benchmark) -> str:
    return _digest(of.revision, of.unit, of.clock, of.work, of.parameters)


def _digest(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:8]
