"""Deciding whose fault an exception is."""

import traceback
from typing import Any

import pytest

from gpuconform.backends.status import DriverError
from gpuconform.checks.assertions import LibraryError, NonconformanceError
from gpuconform.checks.isolated import ProcessLostError
from gpuconform.checks.requirements import Lacking
from gpuconform.errors import GpuconformError
from gpuconform.report.model import FAILING, Signature

DEVICE_FAILURES = (AssertionError, DriverError, pytest.fail.Exception)
_LONGEST_MESSAGE = 4000


def classify(error: BaseException | None) -> dict[str, Any]:
    """Return the fields of a check's result that follow from how it ended."""
    if error is None:
        return {"outcome": "pass", "message": ""}
    if isinstance(error, BaseExceptionGroup) and error.split(DEVICE_FAILURES)[0]:
        return classify(next(e for e in error.exceptions if classify(e)["outcome"] in FAILING))
    message = _printable(str(error)) or type(error).__name__
    if isinstance(error, pytest.skip.Exception):
        missing = error.capability if isinstance(error, Lacking) else message
        return {"outcome": "skip", "message": message, "missing": missing}
    if isinstance(error, LibraryError):
        return {"outcome": "error", "message": message}
    if isinstance(error, DEVICE_FAILURES):
        outcome = error.outcome if isinstance(error, ProcessLostError) else "fail"
        return {"outcome": outcome, "message": message, **_failure_fields(error)}
    if isinstance(error, GpuconformError):
        return {"outcome": "error", "message": message}
    frames = "".join(traceback.format_tb(error.__traceback__)[-4:])
    message = f"{type(error).__name__}: {message}"
    return {"outcome": "error", "message": message, "stderr": _printable(frames)}


def _failure_fields(error: BaseException) -> dict[str, Any]:
    if isinstance(error, NonconformanceError):
        return {"signature": error.signature, "expected": error.expected, "actual": error.actual}
    if isinstance(error, DriverError):
        name = error.name
        signature = Signature(kind="driver-error", status=name)
        return {"signature": signature, "expected": "success", "actual": name}
    return {"signature": Signature(kind="assertion")}


def _printable(text: str) -> str:
    return text[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()
