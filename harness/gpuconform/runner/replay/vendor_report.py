"""A bug report in Markdown, ready to paste into a vendor's tracker."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from gpuconform import __version__
from gpuconform.errors import InputError
from gpuconform.report.model import CheckResult, DeviceInfo
from gpuconform.report.store import Run, load_run
from gpuconform.report.sub_cases import part_named
from gpuconform.report.text import printable
from gpuconform.runner import environment
from gpuconform.runner.replay.replayer import Failure
from gpuconform.versions import parse_version


def vendor_report(
    failure: Failure, result: CheckResult, device: DeviceInfo, script: str, good: Sequence[Run] = ()
) -> str:
    """Describe ``result``, the replay of a failure. The host is not named."""
    here = environment.capture()
    good_drivers = _good_drivers(failure, device, good)
    facts = {
        "Device": device.name,
        "Driver": device.driver_version,
        "Last good driver": max(good_drivers, key=parse_version, default="not known"),
        **{f"Driver's {name}": v for name, v in device.driver_details.items()},
        **device.toolchain,
        "System": ", ".join(here.system[key] for key in ("os", "machine")),
        "Rule": result.clause,
        "Expected": result.expected or "no failure",
        "Got": result.actual or result.message.partition("\n")[0],
    }
    width = max(map(len, facts)) + 1
    table = "\n".join(
        f"{f'{name}:':<{width}} {' '.join(v.split())}" for name, v in facts.items() if v
    )
    needs = "NumPy and pyopencl" if device.backend == "opencl" else "NumPy"
    parts = [
        _fenced(table),
        "### What happens",
        _fenced(result.message),
        "### To reproduce",
        f"The attached script needs only {needs}. It exits 1, or crashes, while the fault shows.",
        _fenced(f"python {script} [DEVICE_NUMBER]"),
        f"Found by gpuconform {__version__}, in this check:",
        _fenced(", ".join(filter(None, [result.id, failure.sub_case]))),
    ]
    return "\n\n".join(parts) + "\n"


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


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{printable(text)}\n{fence}"
