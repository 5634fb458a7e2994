"""Each command of a manifest succeeds, and gives its results and its metrics."""

import re
import sys
from typing import Any

import pytest

from gpuconform import masking
from gpuconform.checks import (
    NonconformanceError,
    alone,
    backends,
    clause,
    evidence,
    primary,
    revision,
    sub_case,
    suite_options,
)
from gpuconform.checks.context import current_target
from gpuconform.checks.isolated import ProcessLostError
from gpuconform.checks.measure import control
from gpuconform.checks.placement import Placement
from gpuconform.custom import Command, ManifestError, load_commands
from gpuconform.custom.execution import Ending, Invocation, execute
from gpuconform.custom.figures import FigureError
from gpuconform.custom.inputs import inputs_of
from gpuconform.custom.output import Transcript
from gpuconform.custom.reported import READERS, JUnitFiles
from gpuconform.process.child import Exited, TimedOut
from gpuconform.report.figures import geometric_mean
from gpuconform.report.model import Benchmark
from gpuconform_suite.custom.judging import (
    check_result,
    compare_with_baselines,
    judge_tests,
    name_wrong_results,
    record_metric,
)

pytestmark = clause("The command's manifest")

_CLEANUP_SECONDS = 60


def placements() -> list[Any]:
    options, target = suite_options(), current_target()
    if target.setting is None:
        return []
    _, device = target.setting.devices[target.device_id]
    found = (Placement(each, target.setting, device) for each in load_commands(options.custom))
    return [
        pytest.param(each, id=each.command.entry.name, marks=marks_of(each))
        for each in found
        if each.exists
    ]


def marks_of(placement: Placement) -> list[pytest.MarkDecorator]:
    repeats, timeout = placement.command.entry.repeats, placement.seconds + _CLEANUP_SECONDS
    return [
        pytest.mark.users_command(repeats=repeats, timeout=timeout),
        backends(placement.device.backend),
        revision(placement.command.revision),
        alone(),
        *[primary()] * (repeats != 1),
    ]


def require_success(ending: Ending, invocation: Invocation, transcript: Transcript) -> None:
    if ending.refusal:
        raise ManifestError(f"cannot start {invocation.argv[0]}: {ending.refusal}")
    if ending.code == 0:
        return
    how = TimedOut(invocation.seconds) if ending.code is None else Exited(ending.code)
    error = ProcessLostError(how)
    said = [line.strip() for line in transcript.tail.splitlines() if re.search(r"\w", line)]
    last_line = "".join(said[-1:])[:300]
    error.args = (f"the command {how}" + f": {last_line}" * bool(last_line),)
    if ending.code is not None and ending.code > 0:
        error.outcome = "fail"
    raise error


def require_tests_to_pass(
    command: Command, junit: JUnitFiles | None, ending: Ending, transcript: Transcript
) -> bool:
    """Judge the tests that it reports, and tell whether they account for its exit status."""
    try:
        tests = list(junit.tests()) if junit else []
        if reader := READERS.get(command.entry.reader):
            tests += reader(transcript.stdout.text)
    except FigureError as error:
        if ending.code == 0:
            raise NonconformanceError("missing-figure", str(error)) from None
        return False
    judge_tests(tests)
    outcomes = {test.outcome for test in tests}
    if junit and ending.code == 0 and outcomes <= {"skip"}:
        raise NonconformanceError("missing-figure", "its JUnit file holds no test that ran")
    # From 128 on, a shell says that a signal ended its program. DCGM's own statuses lie there.
    return "fail" in outcomes and 0 < (ending.code or 0) < (128 if junit else 256)


# An empty list of parameters would show as a skipped check.
if PLACEMENTS := placements():

    @pytest.mark.parametrize("placement", PLACEMENTS)
    def test_command(placement: Placement) -> None:
        command, invocation = placement.command, placement.invocation()
        masking.remember(command.variables)
        masking.remember_arguments(command.entry.argv)
        evidence.current().inputs = inputs_of(command, invocation.folder)
        junit = JUnitFiles(invocation.folder, command.entry.junit) if command.entry.junit else None
        transcript = command.transcript()
        before = control()
        ending = execute(invocation, transcript)
        controls = [geometric_mean([before, control()])]
        print(masking.masked(transcript.tail), file=sys.stderr, flush=True)
        if not require_tests_to_pass(command, junit, ending, transcript):
            if ending.code:
                name_wrong_results(command, transcript)
            require_success(ending, invocation, transcript)
        record = evidence.current()
        fields: dict[str, Any] = {
            "command": record.check_id,
            "controls": controls,
            "revision": command.revision,
            "primary": command.entry.repeats != 1,
        }
        for result in command.entry.results:
            sub_case(result.name, check_result, result, transcript)
        compare_with_baselines(command, transcript)
        for metric in command.entry.metrics:
            sub_case(metric.name, record_metric, metric, transcript, **fields)
        if not command.entry.metrics:
            wall = Benchmark(id=record.check_id, unit="s", samples=[[ending.seconds]], **fields)
            record.metrics.append(wall)
