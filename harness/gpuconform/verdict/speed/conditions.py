"""What telemetry says about the machine and the device while they were measured."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.policy.rules import SpeedPolicy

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


_MOST_SHARE = 0.9


class Conditions(NamedTuple):
    disturbances: list[Reason]
    was_shared: bool
    """Whether other processes used the device itself."""
    cpu_share: float
    """What other work took of the host's cores."""

    def weigh(self, slow: Reason, ratio: float, by_host: bool, usual_share: float = 0.0) -> Reason:
        """Name the disturbances, and make the reason INCONCLUSIVE if they can explain ``ratio``.

        Throttling is the device's own fault. A busy host slows only what depends on the host, by
        at most the square of the loss of cores beyond the ``usual_share`` of the device's peers.
        """
        room = (1 - min(usual_share, _MOST_SHARE)) / (1 - min(self.cpu_share, _MOST_SHARE))
        is_explained = self.was_shared or (by_host and ratio <= room**2)
        for cause in self.disturbances:
            slow = replace(slow, message=f"{slow.message}; {cause.message}")
            if cause.code is Code.BUSY and is_explained:
                slow.effect, slow.advice = Effect.INCONCLUSIVE, cause.advice
        return slow


def conditions_of(report: DeviceReport, policy: SpeedPolicy) -> Conditions:
    on_the_device = disturbances(report, replace(policy, busy_share=1.0), "suite")
    shares = [r.foreign_cpu_share for r in report.telemetry if r.foreign_cpu_share is not None]
    return Conditions(
        list(disturbances(report, policy, "suite")),
        any(reason.code is Code.BUSY for reason in on_the_device),
        median(shares or [0.0]),
    )
