"""The sentences that sum up a gate."""

from collections.abc import Sequence

from gpuconform.report.verdict import Decision, DeviceVerdict
from gpuconform.verdict.speed import not_ruled_out
from gpuconform.verdict.wording import slowdown


def first_line(decision: Decision, devices: Sequence[DeviceVerdict]) -> str:
    """Name both drivers, or say that the driver is unchanged, and say if no GPU was tested."""
    moves = dict.fromkeys(
        f"{device.family} {device.driver_before or 'absent'} → {device.driver_after or 'absent'}"
        for device in devices
        if device.driver_before != device.driver_after
    )
    # On NVIDIA the user-space library can move while the kernel module stays.
    moves = moves or dict.fromkeys(
        f"{device.family} {change.name} {change.before} → {change.after}"
        for device in devices
        for change in device.changes
        if change.kind == "driver"
    )
    parts = [", ".join(moves) or _unchanged(devices)]
    if not any(device.kind == "gpu" and device.candidate_id for device in devices):
        parts.append("no GPU tested")
    return f"{decision}: {'; '.join(parts)}"


def speed_summary(devices: Sequence[DeviceVerdict]) -> str:
    worst = not_ruled_out([speed for device in devices for speed in device.speeds])
    if worst is None or worst.high is None:
        causes = dict.fromkeys(d.speed_not_judged for d in devices if d.speed_not_judged)
        return f"speed not judged: {'; '.join(causes) or 'there are too few measurements'}"
    if worst.high <= 1:
        return "every judged benchmark is at least as fast as in the baseline"
    return f"largest slowdown not ruled out: {slowdown(worst.high)}, in {worst.id}"


def _unchanged(devices: Sequence[DeviceVerdict]) -> str:
    shown = [device for device in devices if device.backend != "host"] or devices
    drivers = dict.fromkeys(f"{device.family} {device.driver_after}" for device in shown)
    return f"driver unchanged ({', '.join(drivers)})" if drivers else "no driver"
