"""Changes in the host's software, which came with the driver's and are not its doing."""

from collections.abc import Iterator

from gpuconform.report.model import DeviceInfo, RunInfo
from gpuconform.report.text import listed
from gpuconform.report.verdict import Change, Code, Effect, Reason
from gpuconform.target import registry
from gpuconform.verdict.changes import differences


def changed(old: RunInfo, new: RunInfo) -> list[Change]:
    """Leave out a library that only one side has: an older run may just not have recorded it."""
    found = differences("toolchain", _versions(old), _versions(new))
    return [c for c in found if c.before and c.after]


def inside_timing(old: RunInfo, new: RunInfo, device: DeviceInfo) -> list[str]:
    """Name what changed of the software that runs while the host's clock times this device.

    Our own code is not among it: a benchmark's revision says when that measures something else.
    """
    record = registry().get(device.backend)
    timed = {"python", "numpy", *(record.bindings if record else ())}
    return [change.name for change in changed(old, new) if change.name in timed]


def reasons(old: RunInfo, new: RunInfo) -> Iterator[Reason]:
    shown = [f"{c.name} {c.before} → {c.after}" for c in changed(old, new)]
    if shown:
        message = f"the host's software changed too: {listed(shown, 8)}"
        advice = "`tox -- --baseline DIR` keeps the baseline's libraries where it can."
        yield Reason(Code.TOOLCHAIN_CHANGED, Effect.WARNING, message, advice=advice)


def _versions(info: RunInfo) -> dict[str, str | None]:
    libraries = info.environment.libraries
    build = libraries.get("gpuconform", "").partition("+")[2]
    ours = "+".join(filter(None, [info.version, build]))
    return {**libraries, "python": info.environment.system.get("python"), "gpuconform": ours}
