"""Whether other work can explain why a device was slow, where there is no baseline."""

from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from gpuconform.report.model import DeviceReport
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict import conditions
from gpuconform.verdict.policy import SpeedPolicy

_MOST_SHARE = 0.9


class Circumstances(NamedTuple):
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


def circumstances_of(report: DeviceReport, policy: SpeedPolicy) -> Circumstances:
    on_the_device = conditions.disturbances(report, replace(policy, busy_share=1.0), "suite")
    shares = [r.foreign_cpu_share for r in report.telemetry if r.foreign_cpu_share is not None]
    return Circumstances(
        list(conditions.disturbances(report, policy, "suite")),
        any(reason.code is Code.BUSY for reason in on_the_device),
        median(shares or [0.0]),
    )
