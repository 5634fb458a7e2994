"""Telling a driver that harms right programs from one that only departs from the paper."""

from gpuconform.report.identity import lineage
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.verdict.policy import Policy, known_issues

_KINDS = {"accepted", "wrong-status", "below-minimum"}


def is_lenient(part: CheckResult) -> bool:
    """Tell whether a failure is in how invalid input is met, or in a stated minimum."""
    if part.area == "custom":
        return False  # A user's own check says what that user needs.
    if part.outcome in ("crash", "timeout"):
        return part.invalid_input
    return part.outcome == "fail" and part.signature is not None and part.signature.kind in _KINDS


def is_tolerated(part: CheckResult, device: DeviceInfo, policy: Policy) -> bool:
    """Tell whether a failure that has no precedent is only a warning."""
    return is_lenient(part) and not policy.strict and not is_surveyed(device)


def is_surveyed(device: DeviceInfo) -> bool:
    """On a driver whose faults we have listed, any other one is news."""
    return any(
        issue.names_family(device.family, lineage(device)) and issue.covers_device(device)
        for issue in known_issues()
        if not issue.skip
    )
