"""How a soak's course over time is stored in its check's details."""

from contextlib import suppress

import msgspec

from gpuconform.errors import InputError
from gpuconform.report.model import DeviceReport, Record

TIMELINE = "timeline"
_LONGEST_MINUTES = 7 * 24 * 60


class Interval(Record, kw_only=True):
    seconds: float
    """From the start of the soak to the end of this interval."""
    gflops: float
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_c: int | None = None
    throttling: list[str] = msgspec.field(default_factory=list)


def require_minutes(minutes: float | None) -> float | None:
    if minutes is not None and not 0 < minutes <= _LONGEST_MINUTES:
        raise InputError(f"--soak takes minutes above 0 and up to a week, not {minutes:g}")
    return minutes


def timeline_of(report: DeviceReport) -> list[Interval]:
    for result in report.checks:
        if TIMELINE in result.details:
            with suppress(msgspec.ValidationError):  # A user's check may note what it likes.
                return msgspec.convert(result.details[TIMELINE], list[Interval])
    return []
