"""Why a device of the baseline is not in the candidate."""

from gpuconform.report.identity import EMBEDDED_FAMILY
from gpuconform.report.model import DeviceInfo
from gpuconform.report.selection import matches
from gpuconform.report.store import Run
from gpuconform.report.verdict import Code, Effect, Reason
from gpuconform.verdict.baselines import devices_of

_VISIBILITY = {
    "nvidia": ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"),
    "amd": ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    "intel": ("ZE_AFFINITY_MASK",),
}
VISIBILITY_VARIABLES = [name for names in _VISIBILITY.values() for name in names]
_NO_DEVICE = {"", "-1", "none", "void", "NoDevFiles"}


def explain_absence(device: DeviceInfo, baseline: Run, candidate: Run) -> Reason:
    """The device vanished, unless the candidate was never meant to reach it."""
    label = f"{device.name} ({device.backend}, driver {device.driver_version})"
    if _deselected(device, baseline, candidate):
        message = f"{label} was left out by --device"
        return Reason(Code.SETTINGS_DIFFER, Effect.INCONCLUSIVE, message, device.id)
    if _stopped_before_a_device(candidate):
        message = f"{label} has no report, and the candidate did not finish"
        return Reason(Code.UNFINISHED, Effect.INCONCLUSIVE, message, device.id)
    if variable := _withheld_by(device, baseline, candidate):
        message = f"{label} was not tested: {variable} allots fewer GPUs than the baseline had"
        advice = "Give the job as many GPUs as the baseline's job had."
        return Reason(Code.FEWER_DEVICES, Effect.INCONCLUSIVE, message, device.id, advice=advice)
    others = [other for other in devices_of(candidate) if other.backend != "host"]
    if device.family == EMBEDDED_FAMILY and any(o.family != EMBEDDED_FAMILY for o in others):
        message = f"{label} is the embedded fallback, which gave way to an installed driver"
        return Reason(Code.NO_BASELINE, Effect.INCONCLUSIVE, message, device.id)
    advice = "Run `gpuconform devices` on the runner to see which drivers load."
    message = f"{label} is in the baseline, but not in the candidate"
    return Reason(Code.DEVICE_VANISHED, Effect.NO_GO, message, device.id, advice=advice)


def _deselected(device: DeviceInfo, baseline: Run, candidate: Run) -> bool:
    selectors = candidate.info.selection.devices
    changed = set(selectors) != set(baseline.info.selection.devices)
    return changed and bool(selectors) and not any(matches(each, device) for each in selectors)


def _stopped_before_a_device(run: Run) -> bool:
    expected = run.info.expected_devices
    return not run.info.complete and (not expected or len(run.devices) < len(expected))


def _withheld_by(device: DeviceInfo, baseline: Run, candidate: Run) -> str | None:
    """Name the variable that narrowed the allotment, if all that it allots did show up."""
    if device.kind == "cpu":
        return None
    for name in _VISIBILITY.get(device.family, ()):
        value = candidate.info.environment.variables.get(name)
        if value is None or value in ("all", baseline.info.environment.variables.get(name)):
            continue
        allotted = sum(entry.strip() not in _NO_DEVICE for entry in value.split(","))
        if allotted <= _count_alike(device, candidate) < _count_alike(device, baseline):
            return name
    return None


def _count_alike(device: DeviceInfo, run: Run) -> int:
    wanted = (device.backend, device.family, device.kind)
    return sum((other.backend, other.family, other.kind) == wanted for other in devices_of(run))
