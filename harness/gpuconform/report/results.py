"""What users' workloads store, and comparing the results of their commands."""

import math
import sys
from typing import Any, cast

from msgspec.structs import replace

from gpuconform import areas
from gpuconform.masking import with_masked
from gpuconform.report.model import CheckResult, Signature
from gpuconform.report.text import clipped

JSON = "json"
"""As the ``dtype`` of a stored output."""
WHOLE_SUITE = "custom.import[suite]"
"""The check that stands for all of a user's tests, where importing them ended pytest itself."""
PYTEST_NODE = "pytest"
"""Among the details of a user's test: its file and name."""


def disagreement(
    expected: Any, actual: Any, rtol: float, atol: float
) -> tuple[str, Signature] | None:
    """Say how a result differs. Each number may be off by ``atol + rtol × |expected|``."""
    share = _error_share(expected, actual, rtol, atol)
    if share <= 1:
        return None
    text = f"{clipped(repr(actual), 200)} in place of {clipped(repr(expected), 200)}"
    if math.isinf(share):
        return text, Signature(kind="wrong-value")
    signature = Signature(kind="inaccurate", worst_error=min(share, sys.float_info.max))
    return f"{text}, which is {share:.3g} × the tolerance", signature


def _error_share(expected: Any, actual: Any, rtol: float, atol: float) -> float:
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        expected, actual = ([side[key] for key in expected] for side in (expected, actual))
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = zip(expected, actual, strict=True)
        return max((_error_share(*pair, rtol, atol) for pair in pairs), default=0)
    if expected == actual or (expected != expected and actual != actual):
        return 0
    try:
        share = float(abs(actual - expected) / (atol + rtol * abs(expected)))
    except (TypeError, ArithmeticError):
        return math.inf
    return math.inf if math.isnan(share) else share


_PROSE = ("message", "stderr", "expected", "actual", "details")
_COMPARED = ("missing", "counterexample", "observations", "name", "sub_case", "passed_sub_cases")
"""Only a user's check can put a secret in these, and a chance match would alter a verdict."""


def without_secrets(result: CheckResult) -> CheckResult:
    compared = _COMPARED if result.area in areas.reading("custom") else ()
    whole, *cases = (
        with_masked(with_masked(each, *_PROSE), *compared, compared=True)
        for each in (result, *result.sub_cases)
    )
    return cast(CheckResult, replace(whole, sub_cases=cases))
