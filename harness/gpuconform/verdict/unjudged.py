"""The policy's ``speed.required``: no GO while a device's speed goes unjudged."""

from msgspec.structs import replace

from gpuconform.report.figures import why_device_is_exempt
from gpuconform.report.model import DeviceInfo
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, Reason

_ADVICE = "The policy sets speed.required: measure both sides alike, in the standard profile."


def insisting_on_speed(
    reasons: list[Reason], device: DeviceInfo, run: Run, why_not_judged: str | None
) -> list[Reason]:
    """Return a device's reasons, with whatever went unjudged as INCONCLUSIVE."""
    if device.backend == "host" and why_device_is_exempt(device, run):
        return reasons
    if why_not_judged and all(reason.code is not Code.SPEED_NOT_JUDGED for reason in reasons):
        message = f"speed not judged: {why_not_judged}"
        reasons = [*reasons, Reason(Code.SPEED_NOT_JUDGED, Effect.WARNING, message, device.id)]
    return [
        replace(reason, effect=Effect.INCONCLUSIVE, advice=reason.advice or _ADVICE)
        if reason.code is Code.SPEED_NOT_JUDGED
        else reason
        for reason in reasons
    ]
