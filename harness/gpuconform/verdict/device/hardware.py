"""What a GPU's errors and set-up add to a verdict."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gpuconform.device import machine
from gpuconform.report.model import FAILING, DeviceReport, HardwareEvent
from gpuconform.report.text import listed
from gpuconform.report.verdict import Change, Code, Effect, Reason
from gpuconform.verdict.changes import differences

_XIDS = {
    13: "graphics engine exception",
    31: "memory page fault",
    43: "GPU stopped processing",
    45: "preemptive cleanup",
    48: "double-bit ECC error",
    62: "microcontroller halt",
    63: "row remapping",
    64: "row remapping failure",
    74: "NVLink error",
    79: "GPU has fallen off the bus",
    92: "high single-bit ECC error rate",
    94: "contained memory error",
    95: "uncontained memory error",
    109: "context switch timeout",
    119: "GSP timeout",
    120: "GSP error",
}
_XIDS_OF_A_FAULTING_PROGRAM = {13, 31, 43, 45}
_OF_SPEED = {Code.SLOWER, Code.SPEED_UNCLEAR}


def hardware_errors(
    report: DeviceReport,
    baselines: Sequence[DeviceReport],
    effect: Effect,
    disruptive: bool = False,
) -> Iterator[Reason]:
    """Yield uncorrected ECC errors, the Xid errors that no baseline had, and lesser signs."""
    device, events = report.device.id, _events(report, disruptive)
    usual = {
        _described(e) for old in baselines for e in _events(old, disruptive) if e.kind == "xid"
    }
    if grave := [e for e in events if e.kind != "ecc-corrected" and _described(e) not in usual]:
        advice = "Read the kernel log to tell faulty hardware from a faulty driver."
        yield Reason(Code.HARDWARE_ERROR, effect, _logged(grave), device, advice=advice)
    if corrected := [event for event in events if event.kind == "ecc-corrected"]:
        yield Reason(Code.HARDWARE_ERROR, Effect.NOTE, _logged(corrected), device)


def with_causes(reasons: Iterable[Reason], report: DeviceReport) -> Iterator[Reason]:
    """Add to the reason about a failed check the errors that the GPU logged as it ran."""
    for reason in reasons:
        events = [e for e in report.events if e.check and e.check == reason.subject]
        if causes := _names(event for event in events if event.kind != "ecc-corrected"):
            reason = replace(reason, message=f"{reason.message} (the GPU logged {causes})")
        yield reason


def setup_changes(old: DeviceReport, new: DeviceReport) -> list[Change]:
    """List what differs in the GPU's set-up. A fact that only one side has is no change."""
    found = differences("machine", _setup(old), _setup(new))
    return [change for change in found if None not in (change.before, change.after)]


def with_setup(reasons: Iterable[Reason], changes: Sequence[Change], device: str) -> list[Reason]:
    """Add to each slowdown the changes of set-up that may explain it, or else warn of them."""
    reasons = list(reasons)
    bearing = [c for c in changes if c.kind == "machine" and c.name in machine.BEARING_ON_SPEED]
    if not bearing:
        return reasons
    text = "; ".join(f"the {c.name} went from {c.before} to {c.after}" for c in bearing)
    if not any(reason.code in _OF_SPEED for reason in reasons):
        return [*reasons, Reason(Code.MACHINE_CHANGED, Effect.WARNING, text, device)]
    return [
        replace(reason, message=f"{reason.message}; {text}") if reason.code in _OF_SPEED else reason
        for reason in reasons
    ]


def _setup(report: DeviceReport) -> dict[str, str]:
    """A link steps down when it is idle, so the best that any process saw is what it can do."""
    links = [
        (reading.pcie_generation, reading.pcie_width)
        for reading in report.telemetry
        if reading.pcie_generation and reading.pcie_width
    ]
    under_load = {machine.PCIE_UNDER_LOAD: "Gen{} x{}".format(*max(links))} if links else {}
    return report.device.machine | under_load


def _events(report: DeviceReport, disruptive: bool) -> list[HardwareEvent]:
    """Join what the run's watch and the benchmarks saw, without what we caused on purpose."""
    failed = {result.id for result in report.checks if result.outcome in FAILING}
    events = [
        event
        for event in report.events
        if not (disruptive and _is_program_fault(event) and event.check not in failed)
    ]
    for reading in report.telemetry:
        events += [HardwareEvent(kind="xid", number=xid) for xid in reading.xid_errors]
        if reading.ecc_uncorrected:
            events.append(HardwareEvent(kind="ecc-uncorrected", number=reading.ecc_uncorrected))
    return events


def _is_program_fault(event: HardwareEvent) -> bool:
    return event.kind == "xid" and event.number in _XIDS_OF_A_FAULTING_PROGRAM


def _logged(events: Sequence[HardwareEvent]) -> str:
    checks = list(dict.fromkeys(event.check for event in events if event.check))
    return f"the device logged {_names(events)}" + (f", during {listed(checks)}" if checks else "")


def _names(events: Iterable[HardwareEvent]) -> str:
    return " and ".join(dict.fromkeys(map(_described, events)))


def _described(event: HardwareEvent) -> str:
    if event.kind != "xid":
        return f"{event.kind.removeprefix('ecc-')} ECC errors"
    meaning = _XIDS.get(event.number)
    return f"Xid {event.number}" + (f" ({meaning})" if meaning else "")
