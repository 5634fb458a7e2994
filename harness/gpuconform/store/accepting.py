"""Whether a run may become a baseline, and the faults that are accepted with it."""

from datetime import UTC, datetime

from msgspec.structs import replace

from gpuconform.errors import InputError
from gpuconform.report.identity import serials_of
from gpuconform.report.model import Acceptance, Fault
from gpuconform.report.store import Run
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Code, Decision
from gpuconform.verdict import Policy, gate, judge_run
from gpuconform.verdict.baselines import NOTHING_RAN, devices_of, flaw_of
from gpuconform.verdict.inherited import faults_in, still_accepted


def acceptance_of(run: Run, before: Run | None, by: str, reason: str, policy: Policy) -> Acceptance:
    """``before`` is the baseline that it replaces. Raises if a reason is needed, and lacking."""
    _require_evidence(run)
    objections, faults, carried = _objections(run, before, policy)
    if objections and not reason:
        raise InputError(f"{run.folder} can be accepted only with --reason: it is {objections[0]}")
    now = datetime.now(UTC).replace(microsecond=0)
    words = f"accepted by {by} on {now.date()}: {reason or 'the first baseline had it'}"
    own = [replace(fault, accepted=words) for fault in faults]
    return Acceptance(
        by=by,
        at=now.isoformat(),
        reason=reason,
        serials=sorted(serials_of(devices_of(run))),
        faults=list({(f.device, f.code, f.subject): f for f in [*carried, *own]}.values()),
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
    if before is None:
        return objections, faults if recorded else faults_in(judge_run(run, policy).reasons), []
    if run.info.started < before.info.started:
        earlier = run.info.accepted.faults if run.info.accepted else []
        return [*objections, f"older than the baseline, {before.info.run_id}"], faults, earlier
    verdict = gate([before], run, policy)
    # The run's own gate against this baseline stands, since it had the policy of the day.
    if not (recorded and before.info.run_id in recorded.baselines):
        objections += [verdict.headline] * (verdict.decision is not Decision.GO)
        faults += faults_in(verdict.reasons)
    return objections, faults, still_accepted(verdict.reasons)
