"""A limit that a check needs, and that the driver therefore has to state."""

from typing import TypeVar

from gpuconform.checks import NonconformanceError

T = TypeVar("T")


def stated(value: T | None, what: str) -> T:
    if value is None:
        raise NonconformanceError("wrong-value", f"the driver does not state its {what}")
    return value
