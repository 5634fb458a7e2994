"""Deciding whose fault an exception is."""

import re
import traceback
from typing import Any

import pytest

from gpuconform.backends.status import DriverError, MemoryTakenError
from gpuconform.checks.assertions import LibraryError, NonconformanceError
from gpuconform.checks.context import current_device
from gpuconform.checks.isolated import ProcessLostError
from gpuconform.checks.requirements import Lacking, is_memory_taken
from gpuconform.checks.sub_cases import SubCaseSkippedError
from gpuconform.errors import GpuconformError
from gpuconform.report.model import FAILING, Missing, Signature

DEVICE_FAILURES = (AssertionError, DriverError, pytest.fail.Exception)
_LONGEST_MESSAGE = 4000
_ENVIRONMENT = re.compile(r"environ\(\{.*")
"""pytest explains ``os.environ.get(…)`` by listing every variable."""


def classify(error: BaseException | None, shipped: bool = True) -> dict[str, Any]:
    """Return the fields of a check's result that follow from how it ended.

    A user's test reaches the driver through libraries of its own, so any exception fails it.
    """
    if error is None:
        return {"outcome": "pass", "message": ""}
    if isinstance(error, BaseExceptionGroup) and error.split(DEVICE_FAILURES)[0]:
        return classify(next(e for e in error.exceptions if classify(e)["outcome"] in FAILING))
    message = _printable(str(error)) or type(error).__name__
    if skipped := _skip_fields(error, message):
        return skipped
    if isinstance(error, pytest.FixtureLookupError):
        message = f"there is no fixture {error.argname}"
    if isinstance(error, LibraryError):
        return {"outcome": "error", "message": message}
    if isinstance(error, DEVICE_FAILURES):
        outcome = error.outcome if isinstance(error, ProcessLostError) else "fail"
        return {"outcome": outcome, "message": message, **_failure_fields(error)}
    if isinstance(error, GpuconformError) and shipped:
        return {"outcome": "error", "message": message}
    frames = "".join(traceback.format_tb(error.__traceback__)[-4:])
    message = f"{type(error).__name__}: {message}"
    if shipped:
        return {"outcome": "error", "message": message, "stderr": _printable(frames)}
    signature = Signature(kind="exception", status=type(error).__name__)
    fields = {"message": message, "stderr": _printable(frames), "signature": signature}
    return {"outcome": "fail", **fields}


def error_of(report: pytest.TestReport, call: pytest.CallInfo[None]) -> BaseException:
    """Return an exception for a phase that did not pass, with ``xfail`` taken into account."""
    if report.skipped and hasattr(report, "wasxfail"):
        return pytest.xfail.Exception(report.wasxfail or "it is marked xfail")
    return call.excinfo.value if call.excinfo else pytest.fail.Exception(report.longreprtext)


def _skip_fields(error: BaseException, message: str) -> dict[str, Any] | None:
    if isinstance(error, pytest.skip.Exception):
        missing = error.capability if isinstance(error, Lacking) else message
        return {"outcome": "skip", "message": message, "missing": missing}
    if isinstance(error, SubCaseSkippedError):
        return {"outcome": "skip", "message": message, "missing": message}
    if isinstance(error, pytest.xfail.Exception):
        return {"outcome": "skip", "message": f"expected to fail: {message}", "missing": "xfail"}
    is_refused = isinstance(error, DriverError) and error.out_of_memory and _is_memory_taken()
    if is_refused or isinstance(error, MemoryTakenError):
        return {"outcome": "skip", "message": message, "missing": Missing.FREE_MEMORY}
    return None


def _is_memory_taken() -> bool:
    return bool(current_device.cache_info().currsize) and is_memory_taken(current_device())


def _failure_fields(error: BaseException) -> dict[str, Any]:
    if isinstance(error, NonconformanceError):
        return {"signature": error.signature, "expected": error.expected, "actual": error.actual}
    if isinstance(error, DriverError):
        name = error.name
        signature = Signature(kind="driver-error", status=name)
        return {"signature": signature, "expected": "success", "actual": name}
    return {"signature": Signature(kind="assertion")}


def _printable(text: str) -> str:
    text = _ENVIRONMENT.sub("environ(…)", text)
    return text[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()
