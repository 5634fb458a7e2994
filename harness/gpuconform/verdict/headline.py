"""The sentences that sum up a gate."""

import textwrap
from collections.abc import Iterable, Sequence

from gpuconform.report.model import RunInfo
from gpuconform.report.text import counted, listed
from gpuconform.report.verdict import Cause, Decision, DeviceVerdict, Reason
from gpuconform.verdict.device import validity
from gpuconform.verdict.recordings import software_moves
from gpuconform.verdict.speed.comparison import not_ruled_out
from gpuconform.verdict.wording import slowdown

_LONGEST_CAUSE = 160
_LEFT_OUT = {
    "smoke": "the smoke profile judges no speed, and leaves out the standard and full profiles' "
    "checks and most examples",
    "standard": "the standard profile leaves out the full profile's largest sizes, further checks "
    "and examples",
}


def first_line(
    decision: Decision,
    devices: Sequence[DeviceVerdict],
    reasons: Sequence[Reason],
    causes: Sequence[Cause],
) -> str:
    """Name the decision and both drivers; then the worst cause, or what qualifies a GO."""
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
    software = software_moves(devices)
    if not moves and (not software or any(device.backend != "host" for device in devices)):
        moves = {_unchanged(devices): None}
    parts = [", ".join([*moves, *software])]
    if reasons and decision is not Decision.GO:
        return f"{decision}: {parts[0]}: {cause(reasons[0], causes)}"
    if accepted := {reason.subject or reason.message for reason in reasons if reason.accepted}:
        parts.append(counted(len(accepted), "accepted fault"))
    parts += waived(reasons) + validity.in_headline(reasons)
    if not any(device.kind == "gpu" and device.candidate_id for device in devices):
        parts.append("no GPU tested")
    return f"{decision}: {'; '.join(parts)}"


def cause(reason: Reason, causes: Sequence[Cause] = ()) -> str:
    """Give the worst cause, or without any the reason."""
    text = causes[0].title if causes else reason.message
    return textwrap.shorten(text, _LONGEST_CAUSE, placeholder=" …")


def waived(reasons: Iterable[Reason]) -> list[str]:
    count = sum(bool(reason.waived) for reason in reasons)
    return [f"{counted(count, 'finding')} waived"] if count else []


def left_out(info: RunInfo) -> str:
    """Say what a run with this profile and selection did not test."""
    parts = [_LEFT_OUT.get(info.profile)]
    if areas := info.selection.areas:
        others = [area for area in info.suite_areas if area not in areas]
        parts.append(f"--only leaves out {listed(others, len(others))}")
    if keyword := info.selection.keyword:
        parts.append(f"-k leaves out all but {keyword!r}")
    return "; ".join(filter(None, parts))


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
