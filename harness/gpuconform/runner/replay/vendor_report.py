"""A bug report in Markdown, ready to paste into a vendor's tracker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gpuconform import __version__
from gpuconform.errors import InputError
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.store import Run, load_run
from gpuconform.report.sub_cases import part_named
from gpuconform.report.text import fenced
from gpuconform.report.verdict import Cause, Code, GateVerdict
from gpuconform.runner import environment
from gpuconform.runner.replay.replayer import Failure
from gpuconform.target import backend_named
from gpuconform.versions import parse_version

SCRIPT = "reproduce.py"
_OF_BOTH_DRIVERS = (Code.CHECK_WORSENED, Code.CHECK_FAILED, Code.FAULT_REMAINS)


def vendor_report(
    failure: Failure,
    result: CheckResult,
    device: DeviceInfo,
    script: str | None,
    good: Sequence[Run] = (),
) -> str:
    """Describe ``result``, the replay of a failure. The host is not named."""
    last_good = max(_good_drivers(failure, device, good), key=parse_version, default=None)
    parts = [
        _table(_of_device(device, last_good, environment.capture().system) | _of_result(result)),
        "### What happens",
        fenced(result.message),
        *_to_reproduce(script, "PyTorch" if "custom.operator[" in result.id else needs_of(device)),
        f"Found by gpuconform {__version__}, in this check:",
        fenced(", ".join(filter(None, [result.id, failure.sub_case]))),
    ]
    return "\n\n".join(parts) + "\n"


def cause_report(
    cause: Cause, run: Run, gate: GateVerdict | None, failure: Failure | None, needs: str | None
) -> str:
    """Describe a cause, by the ``failure`` that its script repeats if it has one."""
    device_id = failure.device.id if failure else cause.reasons[0].device
    device = next((each.device for each in run.devices if each.device.id == device_id), None)
    before = (each.driver_before for each in gate.devices if each.id == device_id) if gate else ()
    is_new = any(r.code not in _OF_BOTH_DRIVERS for r in cause.reasons)
    last_good = next(iter(before), None) if is_new else None
    facts = {"Harm": cause.harm.words, "Upstream": cause.link, "Fixed in": cause.fixed_in}
    facts["Workaround"] = cause.workaround
    facts |= _of_device(device, last_good, run.info.environment.system) if device else {}
    facts |= _of_result(failure.result) if failure else {}
    parts = [
        fenced(cause.summary),
        _table(facts),
        *(["### What happens", fenced(failure.result.message)] if failure else []),
        *_to_reproduce(SCRIPT if needs else None, needs),
        f"Found by gpuconform {__version__}, in:",
        fenced("\n".join(dict.fromkeys(reason.message for reason in cause.reasons))),
    ]
    return "\n\n".join(parts) + "\n"


def contents(items: Sequence[tuple[str, Cause, str | None]], tried_on_good: bool) -> str:
    """Write a package's first page. An item is a folder, its cause and what its script needs."""
    also = ", and found nothing on a good one" * tried_on_good
    parts = ["# Driver faults", f"Each script showed its fault on the faulty driver{also}."]
    for name, cause, needs in items:
        script = f"`{SCRIPT}` needs {needs}." if needs else "It has no script."
        parts += [f"## [{name}]({name}/report.md)", fenced(cause.summary), script]
    return "\n\n".join(parts) + "\n"


def needs_of(device: DeviceInfo) -> str:
    """Name what a script of recorded calls needs."""
    if not backend_named(device.backend).runs_scripts:
        return "NumPy and a GPU, on which it has not been tried"
    return "NumPy and pyopencl" if device.backend == "opencl" else "NumPy"


def _of_device(
    device: DeviceInfo, last_good: str | None, system: Mapping[str, str]
) -> dict[str, str | None]:
    return {
        "Device": device.name,
        "Driver": device.driver_version,
        "Last good driver": last_good or "not known",
        **{f"Driver's {name}": v for name, v in device.driver_details.items()},
        **device.toolchain,
        "System": ", ".join(system[key] for key in ("os", "machine") if key in system),
    }


def _of_result(result: CheckResult) -> dict[str, str | None]:
    return {
        "Rule": result.clause,
        "Expected": result.expected or "no failure",
        "Got": result.actual or result.message.partition("\n")[0],
    }


def _table(facts: Mapping[str, str | None]) -> str:
    width = max(map(len, facts)) + 1
    lines = (f"{f'{name}:':<{width}} {' '.join(v.split())}" for name, v in facts.items() if v)
    return fenced("\n".join(lines))


def _to_reproduce(script: str | None, needs: str | None) -> list[str]:
    if not script:
        return []
    return [
        "### To reproduce",
        f"The attached script needs only {needs}. It exits 1, or crashes, while the fault shows.",
        fenced(f"python {script}" + " [DEVICE_NUMBER]" * ("gpuconform" not in str(needs))),
    ]


def _good_drivers(failure: Failure, device: DeviceInfo, given: Sequence[Run]) -> Iterator[str]:
    """Yield the versions of the device's family that passed this very sub-case."""
    runs = [*given]
    for folder, _ in () if given else failure.baselines:
        with suppress(InputError):  # The baseline may have been left on another machine.
            runs.append(load_run(Path(folder)))
    wanted = failure.result.id, failure.result.revision, failure.result.examples
    for report in (report for run in runs for report in run.devices):
        for old in report.checks if report.device.family == device.family else ():
            if (old.id, old.revision) != wanted[:2]:
                continue
            part = part_named(old, failure.sub_case) if failure.sub_case else old
            saw_it = (
                not (old.examples and wanted[2]) or old.examples.trail[:1] == wanted[2].trail[:1]
            )
            if part and part.outcome == "pass" and saw_it:
                yield report.device.driver_version
