"""What telemetry says about the machine and the device while they were measured."""

from collections.abc import Iterator
from statistics import median

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.hardware import hardware_errors as hardware_errors
from gpuconform.verdict.policy import SpeedPolicy

_NORMAL_UNDER_LOAD = {"power-cap", "sync-boost"}
_TOLERATED_SHARE = 0.1
"""Of the processes. The statistics trim as many, so that one mishap invalidates no run."""


def disturbances(report: DeviceReport, policy: SpeedPolicy, side: str) -> Iterator[Reason]:
    """Yield what makes a side's timings unfit to judge a driver by."""

    def reason(code: Code, what: str, advice: str) -> Reason:
        message = f"during the {side}'s benchmarks, {what}"
        subject = f"speed.{code}"
        return Reason(code, Effect.INCONCLUSIVE, message, report.device.id, subject, advice)

    readings = report.telemetry
    tolerated = _TOLERATED_SHARE * len(readings)
    throttled = [causes for r in readings if (causes := set(r.throttling) - _NORMAL_UNDER_LOAD)]
    if len(throttled) > tolerated:
        named = ", ".join(sorted(set().union(*throttled)))
        advice = f"Check the cooling and the power supply, and repeat the {side} run."
        yield reason(Code.THROTTLED, f"the device was throttled ({named})", advice)
    if sum(bool(reading.other_processes) for reading in readings) > tolerated:
        advice = f"Repeat the {side} run with the device to itself."
        yield reason(Code.BUSY, "other processes used the device", advice)
    shares = [r.foreign_cpu_share for r in readings if r.foreign_cpu_share is not None]
    if shares and median(shares) > policy.busy_share:
        advice = f"Repeat the {side} run on a quiet machine, or raise speed.busy_share."
        yield reason(Code.BUSY, f"other work took {median(shares):.0%} of the CPU time", advice)
