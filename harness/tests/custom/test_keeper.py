"""No process that a command started outlives it."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from gpuconform.custom.execution import Invocation, execute
from gpuconform.custom.output import Transcript

DAEMON = "(setsid sleep 600 & echo $! > pid.new; mv pid.new pid); "


def daemon_lives(folder):
    return psutil.pid_exists(int((folder / "pid").read_text()))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("script", "seconds", "code"),
    [("exit 3", 60, 3), ("kill -SEGV $$", 60, -11), ("sleep 600", 2, None)],
)
def test_however_the_command_ends(tmp_path, script, seconds, code):
    argv = ["sh", "-c", f"{DAEMON}echo last words >&2; {script}"]
    transcript = Transcript()
    ending = execute(Invocation(argv, tmp_path, dict(os.environ), seconds, ()), transcript)
    assert (ending.code, transcript.tail) == (code, "last words")
    assert not daemon_lives(tmp_path)


def test_when_the_worker_is_killed(tmp_path):
    script = f"""
import os
from gpuconform.custom.execution import Invocation, Transcript, execute
execute(Invocation(["sh", "-c", "{DAEMON}sleep 600"], ".", dict(os.environ), 600, ()), Transcript())
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as worker:
        wait_until((tmp_path / "pid").exists)
        assert daemon_lives(tmp_path)
        worker.kill()
    wait_until(lambda: not daemon_lives(tmp_path))
