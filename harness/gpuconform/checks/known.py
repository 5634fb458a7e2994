"""The shipped known issues, as the check in progress meets them."""

from functools import lru_cache

from gpuconform.checks import evidence
from gpuconform.checks.context import current_target
from gpuconform.checks.outcomes import classify
from gpuconform.report.model import CheckResult
from gpuconform.verdict.policy.exemption import Exemption, names
from gpuconform.verdict.policy.rules import Policy, known_issues
from gpuconform.verdict.policy.waivers import known_issue_for


def known_issue(sub_case: str | None, error: BaseException) -> str | None:
    """Return the reason of the known issue that covers this failure."""
    check_id, device = evidence.current().check_id, current_target().info
    result = CheckResult(id=check_id, area="", sub_case=sub_case, **classify(error))
    return known_issue_for(result, device, Policy()) if device else None


def known_loss(check_id: str, sub_case: str | None) -> str | None:
    """Return the reason of a known issue by which a check, or a sub-case, crashes or hangs."""
    device = current_target().info
    losses = (e for e in _issues_of(check_id) if device and e.is_loss(check_id, sub_case, device))
    return next((issue.reason for issue in losses), None)


@lru_cache(maxsize=1)
def _issues_of(check_id: str) -> list[Exemption]:
    return [issue for issue in known_issues() if names(issue.check, check_id)]
