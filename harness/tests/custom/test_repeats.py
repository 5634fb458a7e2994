"""How many processes a command gets, and that their results must agree."""

from unittest.mock import Mock

import pytest

from gpuconform.report import store
from gpuconform.report.model import StoredOutput
from gpuconform.runner.job import Planned
from gpuconform.runner.schedule.recorder import Recorder
from support.reports import report


@pytest.fixture
def recorder(tmp_path):
    return Recorder(report(checks=[]), tmp_path, tmp_path, lambda *_: None, lambda *_: None, Mock())


def command(repeats=None):
    return Planned("custom.command[x]", "custom", "", 1, True, command=True, repeats=repeats)


@pytest.mark.parametrize(
    ("seconds", "repeats", "processes"), [(1, None, 12), (30, None, 6), (600, None, 3), (600, 5, 5)]
)
def test_a_long_command_gets_fewer_processes(recorder, seconds, repeats, processes):
    check, count = command(repeats), 0
    while count < 12 and (count == 0 or recorder.due([check])):
        recorder.finished(check.result(outcome="pass", message="", seconds=seconds), None)
        count += 1
    assert count == processes


def test_a_result_that_changes_in_a_later_repeat_fails(recorder, tmp_path):
    outputs = {"k": StoredOutput(sub_case="loss, against the baseline", dtype="json", rtol=0.01)}
    outcomes = []
    for text in (b"1.0", b"1.001", b"1.5"):
        fields = {"outputs": outputs, "artifacts": {"k": store.save_artifact(tmp_path, text)}}
        recorder.finished(command().result(outcome="pass", message="", **fields), None)
        outcomes.append(recorder.result_of(command().id).outcome)
    assert outcomes == ["pass", "pass", "fail"]
    assert "loss, between repeats: 1.5 in place of 1.0" in recorder.result_of(command().id).message
