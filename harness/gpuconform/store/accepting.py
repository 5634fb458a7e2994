"""Whether a run may become a baseline, and the faults that are accepted with it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.identity import serials_of
from gpuconform.report.model import Acceptance, Fault
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Decision, DeviceVerdict
from gpuconform.store.choice import is_alike
from gpuconform.verdict import Policy, gate, judge_run
from gpuconform.verdict.baselines import NOTHING_RAN, devices_of, flaw_of
from gpuconform.verdict.inherited import faults_in, still_accepted


def acceptance_of(run: Run, before: Run | None, by: str, reason: str, policy: Policy) -> Acceptance:
    """``before`` is the machine's baseline so far. Raises if a reason is needed, and lacking."""
    _require_evidence(run)
    objections, faults, carried = _objections(run, before, policy)
    objections += [f"short of what was required: {each}" for each in run.info.unmet]
    if objections and not reason:
        raise InputError(f"{run.folder} can be accepted only with --reason: it is {objections[0]}")
    now = datetime.now(UTC).replace(microsecond=0)
    words, why = f"accepted by {by} on {now.date()}", reason or "the first baseline had it"
    own = {(each.device, each.code, each.message): each for each in faults}.values()
    own_faults = [replace(each, accepted=f"{words}: {each.accepted or why}") for each in own]
    return Acceptance(
        by=by,
        at=now.isoformat(),
        reason=reason,
        serials=sorted(serials_of(devices_of(run))),
        faults=carried + own_faults,
    )


def shortcomings(run: Run, policy: Policy) -> list[str]:
    """Say now, while the old driver is there, what will keep every later gate from GO."""
    reasons = judge_run(run, policy).reasons
    found = [reason.message for reason in reasons if reason.code is Code.UNFIT_BASELINE]
    if ids := [*dict.fromkeys(str(r.subject) for r in reasons if r.code is Code.OWN_ERROR)]:
        found.append(f"{counted(len(ids), 'check')} could not be run: {listed(ids)}")
    return found


def _require_evidence(run: Run) -> None:
    """No reason makes up for a baseline that shows nothing of its driver."""
    tested = [report for report in run.devices if flaw_of(report) != NOTHING_RAN] or run.devices
    flaws = [f"on {report.device.id}, {flaw}" for report in tested if (flaw := flaw_of(report))]
    if not run.complete or not run.devices:
        flaws.insert(0, "it has no device" if run.complete else "it did not finish")
    if flaws:
        raise InputError(f"{run.folder} cannot be a baseline: {flaws[0]}")


def _objections(
    run: Run, before: Run | None, policy: Policy
) -> tuple[list[str], list[Fault], list[Fault]]:
    """Return what speaks against a run, its own faults, and the accepted ones that it still has."""
    recorded = run.info.verdict if run.info.verdict and run.info.verdict.baselines else None
    objections = [recorded.headline] if recorded and recorded.decision != Decision.GO else []
    faults = list(recorded.faults) if recorded else []
    alone = faults if recorded else faults_in(judge_run(run, policy).reasons)
    if before is None:
        return objections, alone, []
    if run.info.started < before.info.started:
        objections.append(f"older than the baseline, {before.info.run_id}")
        earlier = run.info.accepted
        return (objections, [], earlier.faults) if earlier else (objections, alone, [])
    verdict = gate([before], run, policy)
    carried = still_accepted(verdict.reasons)
    # The run's own gate against this baseline stands, since it had the policy of the day.
    if recorded and before.info.run_id in recorded.baselines:
        return objections, faults, carried
    if not (is_alike(before.info, run.info) or any(map(_has_another_driver, verdict.devices))):
        return objections, alone, carried
    objections += [verdict.headline] * (verdict.decision is not Decision.GO)
    return objections, faults + faults_in(verdict.reasons), carried


def _has_another_driver(device: DeviceVerdict) -> bool:
    drivers = {device.driver_before, device.driver_after} - {None}
    return device.backend != "host" and len(drivers) > 1
