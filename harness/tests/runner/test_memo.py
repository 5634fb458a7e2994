"""What one process of a run computes for the others."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from gpuconform.checks import context
from gpuconform.checks.oracle import once_for_all_devices
from gpuconform.process import memo
from gpuconform.process.memo import once_a_run
from gpuconform.runner.job import Target


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(memo.MEMO_VARIABLE, str(tmp_path))
    return tmp_path


ASK = """
import os, time
from gpuconform.process.memo import once_a_run
print(once_a_run("key", lambda: time.sleep(0.2) or os.getpid()))
"""


def test_processes_that_ask_at_once_get_the_result_of_one(folder):
    command = [sys.executable, "-c", ASK]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    answers = [int(process.communicate(timeout=60)[0]) for process in processes]
    assert len(set(answers)) == 1
    assert once_a_run("another key", os.getpid) == os.getpid()


def test_an_error_is_not_kept(folder):
    with pytest.raises(ZeroDivisionError):
        once_a_run("key", lambda: 1 / 0)
    assert once_a_run("key", lambda: 2) == 2


def test_what_a_killed_process_left_half_written_is_computed_again(folder):
    once_a_run("key", lambda: os.urandom(1000))
    (entry,) = (path for path in folder.iterdir() if path.name != "total")
    os.truncate(entry, 500)
    assert [once_a_run("key", Mock(return_value=n)) for n in (1, 2)] == [1, 1]


def test_a_long_run_stops_adding_to_it(folder, monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 2500)
    first = [once_a_run(key, lambda: os.urandom(1000)) for key in range(9)]
    assert [once_a_run(key, bytes) for key in range(9)] == first[:3] + [b""] * 6


@pytest.mark.parametrize(("has_twin", "calls"), [(True, 1), (False, 2)])
def test_an_oracle_is_stored_only_for_another_device(folder, monkeypatch, has_twin, calls):
    monkeypatch.setattr(context._context, "target", Target(backend="cuda", has_twin=has_twin))
    oracle = Mock(return_value=7)
    assert [once_for_all_devices("key", oracle) for _ in range(2)] == [7, 7]
    assert oracle.call_count == calls
