"""Telling a known issue within a check, which can then spare itself the search for its cause."""

from gpuconform.checks import evidence
from gpuconform.checks.context import current_target
from gpuconform.checks.outcomes import classify
from gpuconform.report.model import CheckResult
from gpuconform.verdict.policy import Policy
from gpuconform.verdict.waivers import known_issue_for


def is_known_issue(sub_case: str, error: BaseException) -> bool:
    """Tell whether a shipped known issue covers this failure of the check in progress."""
    check_id, device = evidence.current().check_id, current_target().info
    result = CheckResult(id=check_id, area="", sub_case=sub_case, **classify(error))
    return bool(device and known_issue_for(result, device, Policy()))
