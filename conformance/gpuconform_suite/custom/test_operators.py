"""Each recorded call of a PyTorch operator is as accurate as it was when it was recorded."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from gpuconform.checks import Measure, NonconformanceError, backends, clause, observe, skip_for
from gpuconform.checks.context import current_target
from gpuconform.checks.isolated import ProcessLostError
from gpuconform.custom import ManifestError
from gpuconform.custom.recordings import DATA, OperatorCall
from gpuconform.recording.operators import NoTorchError, Server, ServerLostError, devices_for
from gpuconform.report.model import DeviceInfo, Extent
from gpuconform.runner import setting as environments
from gpuconform_suite.custom.recorded import Entry, entries

pytestmark = clause("The recording")

_PYTHON = "GPUCONFORM_PYTHON"


def takers(call: OperatorCall) -> list[DeviceInfo]:
    setting = current_target().setting
    return devices_for(call, [info for _, info in setting.devices.values()] if setting else [])


def placed(call: OperatorCall) -> pytest.MarkDecorator:
    """Where no device takes it, every one shows that it was skipped."""
    return backends(*{each.backend for each in takers(call)} or [current_target().backend])


@cache
def server(recorded_python: str) -> Server:
    target = current_target()
    assert target.setting
    variables = environments.outside_tox(environments.for_device(target.setting, target.device_id))
    found = recorded_python if Path(recorded_python).exists() else "python3"
    return Server(os.environ.get(_PYTHON) or found, variables)


def ask(action: str, entry: Entry[OperatorCall]) -> dict[str, Any]:
    call, recording = entry.launch, entry.recording
    if current_target().device_id not in [each.id for each in takers(call)]:
        skip_for(f"the part of PyTorch's {call.device} device")
    try:
        answer = server(recording.index.python).ask(action, call, recording.folder / DATA)
    except ServerLostError as error:
        raise ProcessLostError(error.ending) from None
    except NoTorchError as error:
        raise ManifestError(f"{error}; name your Python in {_PYTHON}") from None
    if "unusable" in answer:
        raise ManifestError(f"cannot replay {call.name}: {answer['unusable']}")
    if "raised" in answer:
        raise NonconformanceError("exception", f"{call.name} raised {answer['raised']}")
    return answer


def mismatch(call: OperatorCall, found: dict[str, Any]) -> NonconformanceError:
    what, expected = f"output {found['output']} of {call.name}", found["expected"]
    if "shape" in found:
        message = f"{what}: expected the shape {expected}, got {found['shape']}"
        return NonconformanceError("wrong-value", message)
    wanted = f"{expected}" + f" ± {found['atol']:.3g}" * bool(found["atol"])
    error = NonconformanceError(
        "inaccurate" if found["atol"] else "wrong-value",
        f"{what}: {found['wrong']} of {found['of']} elements are wrong; "
        f"at [{found['at']}]: expected {wanted}, got {found['actual']}",
        expected=wanted,
        actual=found["actual"],
    )
    error.signature.extent = Extent(wrong=found["wrong"], total=found["of"])
    return error


# An empty list of parameters would show as a skipped check.
if ENTRIES := list(entries(OperatorCall)):
    BY_RECORDING = {each.recording.folder.name: each for each in ENTRIES}

    @pytest.mark.parametrize(
        "entry",
        [
            pytest.param(each, id=name, marks=placed(each.launch))
            for name, each in BY_RECORDING.items()
        ],
    )
    def test_pytorch(entry: Entry[OperatorCall]) -> None:
        """It starts. A gate points out if it is not the baseline's."""
        for name, value in ask("describe", entry).items():
            observe(name, value)

    @pytest.mark.parametrize("entry", [each.as_check(placed(each.launch)) for each in ENTRIES])
    def test_operator(entry: Entry[OperatorCall]) -> None:
        call = entry.launch
        if "output" in (found := ask("check", entry)):
            raise mismatch(call, found)
        if why := call.unjudged or found.get("unjudged"):
            pytest.skip(f"{call.name} ran, but cannot be judged: {why}")

    @pytest.mark.parametrize("entry", [each.as_benchmark(placed(each.launch)) for each in ENTRIES])
    def test_operator_time(entry: Entry[OperatorCall], measure: Measure) -> None:
        entry.note_share()

        def seconds() -> float:
            return float(ask("time", entry)["seconds"])

        measure(seconds, unit="us", parameters={}, clock="host", reading=True)
