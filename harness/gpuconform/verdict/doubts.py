"""The benchmarks that keep a gate from GO, and adding a second measurement of them to a run."""

from copy import deepcopy

from gpuconform.errors import InputError
from gpuconform.report.figures import same_problem
from gpuconform.report.model import FAILING, DeviceReport
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, GateVerdict
from gpuconform.verdict.changes import device_changes
from gpuconform.verdict.policy.rules import SpeedPolicy
from gpuconform.verdict.speed.conditions import disturbances


def doubtful(run: Run, verdict: GateVerdict, policy: SpeedPolicy) -> dict[str, list[str]]:
    """Return check ids by device id. Of a disturbed device, every gating benchmark is in doubt."""
    unclear = {
        (reason.device, reason.subject)
        for reason in verdict.reasons
        if reason.code in (Code.SPEED_UNCLEAR, Code.SLOWER)
        and reason.effect in (Effect.NO_GO, Effect.INCONCLUSIVE)
    }
    found = {
        report.device.id: [
            each.check_id
            for each in report.benchmarks
            if (report.device.id, each.id) in unclear
            or (each.primary and _was_disturbed(report, policy))
        ]
        for report in run.devices
    }
    return {device_id: list(dict.fromkeys(names)) for device_id, names in found.items() if names}


def with_second_measurement(
    run: Run, again: Run, wanted: dict[str, list[str]], policy: SpeedPolicy
) -> list[DeviceReport]:
    """Add the new processes to the old. Only telemetry, and never a timing, discards any."""
    reports, seconds = deepcopy(run.devices), {each.device.id: each for each in again.devices}
    for report in (each for each in reports if each.device.id in wanted):
        second, names = seconds.get(report.device.id), wanted[report.device.id]
        changed = device_changes(report.device, second.device) if second else []
        if not second or any(change.kind == "driver" for change in changed):
            raise InputError(f"{report.device.id} is not here with the driver that the run had")
        is_void = _was_disturbed(report, policy)
        fresh = {each.id: each for each in second.benchmarks}
        failed = {r.id: r for r in second.checks if r.outcome in FAILING and r.id in names}
        for old in (b for b in report.benchmarks if b.check_id in set(names) - failed.keys()):
            new = fresh.get(old.id)
            if new is None or not same_problem(old, new):
                raise InputError(f"{old.id} could not be measured as it was: repeat the whole run")
            old.samples = new.samples if is_void else old.samples + new.samples
            old.controls = new.controls if is_void else old.controls + new.controls
        report.checks = [failed.get(result.id, result) for result in report.checks]
        report.telemetry = second.telemetry if is_void else report.telemetry + second.telemetry
        report.events += second.events
        report.died = report.died or second.died
    return reports


def _was_disturbed(report: DeviceReport, policy: SpeedPolicy) -> bool:
    return any(disturbances(report, policy, "run"))
