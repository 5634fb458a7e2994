"""No process that a command started outlives it."""

import os
import subprocess
import sys

import psutil
import pytest

from gpuconform.custom.execution import Invocation, execute
from gpuconform.custom.output import Transcript
from support.processes import HANG_SECONDS, wait_until

DAEMON = "(setsid sleep 600 & echo $! > pid.new; mv pid.new pid); "


def daemon_lives(folder):
    return psutil.pid_exists(int((folder / "pid").read_text()))


def ended(folder, script, seconds):
    argv = ["sh", "-c", f"{DAEMON}echo last words >&2; {script}"]
    transcript = Transcript()
    ending = execute(Invocation(argv, folder, dict(os.environ), seconds, ()), transcript)
    return ending.code, transcript.tail


@pytest.mark.parametrize(("script", "code"), [("exit 3", 3), ("kill -SEGV $$", -11)])
def test_however_the_command_ends(tmp_path, script, code):
    assert ended(tmp_path, script, HANG_SECONDS) == (code, "last words")
    assert not daemon_lives(tmp_path)


def test_when_its_time_runs_out(tmp_path):
    """A command that had no time to start its daemon shows nothing, and so is given more."""
    tries = (ended(tmp_path, "sleep 600", seconds) for seconds in (0.5, 4, 30, HANG_SECONDS))
    assert next(filter(lambda ending: ending[1], tries), None) == (None, "last words")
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
