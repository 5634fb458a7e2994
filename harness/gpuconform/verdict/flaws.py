"""What makes a device's report unfit to stand for its driver."""

from gpuconform.report.model import FREE_MEMORY, CheckResult, DeviceReport
from gpuconform.report.text import counted


def lacked_free_memory(result: CheckResult) -> bool:
    return result.outcome == "skip" and result.missing == FREE_MEMORY


def flaw_of(report: DeviceReport) -> str | None:
    """Say why a report is evidence of a broken run, rather than of how its driver behaves."""
    if report.died is not None:
        return "the device died"
    others = [result for result in report.checks if result.outcome != "pass"]
    taken = sum(map(lacked_free_memory, others))
    lost = sum(r.outcome in ("crash", "timeout") and not r.known_issue for r in others)
    applicable = len(report.checks) - sum(r.outcome == "skip" for r in others) + taken
    if not applicable:
        return "no check ran"
    if 2 * (taken + lost) <= applicable:
        return None
    what = "crashed or hung" if lost > taken else "found the device busy"
    return f"{max(lost, taken):,} of {counted(applicable, 'check')} {what}"
