"""Viewing a check's result as the results of its sub-cases, and summing them up again."""

from itertools import filterfalse
from typing import Any

from msgspec.structs import asdict, replace

from gpuconform.report.model import FAILING, CheckResult, SubCase

OUTSIDE = ""
"""The name of all that a check does outside its sub-cases."""

_SHARED_FIELDS = [name for name in SubCase.__struct_fields__ if name != "name"]


def view(result: CheckResult, case: SubCase) -> CheckResult:
    """Return the result that the check would have if this were its only sub-case."""
    return replace(result, **_fields(case), sub_cases=[], passed_sub_cases=[])


def parts(result: CheckResult) -> list[CheckResult]:
    """Return a view of each sub-case that did not pass, or the result itself if it lists none."""
    return [view(result, case) for case in result.sub_cases] or [result]


def failing_parts(result: CheckResult) -> list[CheckResult]:
    return [part for part in parts(result) if part.outcome in FAILING]


def part_named(result: CheckResult, name: str) -> CheckResult | None:
    """Return how a sub-case ended, or ``None`` if the result does not show that it ran."""
    for case in result.sub_cases:
        if case.name == name:
            return view(result, case)
    all_passed = result.outcome == "pass" and not (result.sub_cases or result.passed_sub_cases)
    if all_passed or name == OUTSIDE or name in result.passed_sub_cases:
        return view(result, SubCase(name=name, outcome="pass", message=""))
    return None


def passed_names(result: CheckResult) -> set[str]:
    """Return the sub-cases listed as passed. They may be thousands: too many to ask for in turn."""
    names = set(result.passed_sub_cases)
    names.difference_update(case.name for case in result.sub_cases)
    return names


def other_names(result: CheckResult, than: CheckResult | None) -> list[str]:
    """Return the sub-cases that passed in one result, and that another does not list as passed."""
    listed = than.passed_sub_cases if than else []
    if result.passed_sub_cases == listed:
        return []
    return list(filterfalse(set(listed).__contains__, result.passed_sub_cases))


def as_sub_case(result: CheckResult, name: str) -> SubCase:
    return SubCase(name=name, **{field: getattr(result, field) for field in _SHARED_FIELDS})


def summed_up(result: CheckResult, cases: list[SubCase], passed: list[str]) -> CheckResult:
    """Return the result with these sub-cases, and the outcome of the first that failed.

    With no failure, an error leads; and a skip leads if nothing else ran.
    """
    failures = [case for case in cases if case.outcome in FAILING]
    errors = [case for case in cases if case.outcome == "error"]
    skips = [case for case in cases if not passed or case.name == OUTSIDE]
    lead = next(iter(failures or errors or skips), SubCase(name="", outcome="pass", message=""))
    fields = _fields(lead) | {"sub_case": lead.name or None}
    if not all(case.known_issue for case in failures):
        fields["known_issue"] = None
    elif failures:
        fields["known_issue"] = " ".join(dict.fromkeys(str(c.known_issue) for c in failures))
    is_listed = bool(cases) or result.is_command
    return replace(result, **fields, sub_cases=cases, passed_sub_cases=passed if is_listed else [])


def _fields(case: SubCase) -> dict[str, Any]:
    fields = asdict(case)
    fields["sub_case"] = fields.pop("name")
    return fields
