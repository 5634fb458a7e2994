"""A check's result without secrets."""

from msgspec.structs import replace

from gpuconform import areas
from gpuconform.masking import with_masked
from gpuconform.report.model import CheckResult, SubCase

_PROSE = ("message", "stderr", "expected", "actual", "details")
_COMPARED = ("missing", "counterexample", "observations", "name", "sub_case", "passed_sub_cases")
"""Only a user's check can put a secret in these, and a chance match would alter a verdict."""


def without_secrets(result: CheckResult) -> CheckResult:
    fields = _PROSE + _COMPARED if result.area in areas.reading("custom") else _PROSE
    cases: list[SubCase] = [with_masked(case, *fields) for case in result.sub_cases]
    return replace(with_masked(result, *fields), sub_cases=cases)
