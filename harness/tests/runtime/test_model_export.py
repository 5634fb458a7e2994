"""A failure of the table or of a model is exported as a few calls, which need none of our code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.drivers import OCLGRIND

OVERLAP = "runtime.shared_storage_follows_transfers[buffers-boxes_within_one]"
SUB_DEVICE = "runtime.objects_live_while_they_are_needed[sub_device]"
IN_A_CALLBACK = """
    import ctypes
    from gpuconform.backends.opencl import constants as cl
    from gpuconform_suite.shared.opencl_work import Callback, complete, user_event

    def test_callback(opencl):
        api = opencl.api
        first, second = user_event(api), user_event(api)
        callback = Callback(*[ctypes.c_void_p] * 3, look=lambda *_: complete(api, second))
        api.clSetEventCallback(first, cl.COMPLETE, callback, None)
        complete(api, first)
        callback.next("the callback")
        assert_equal(api.status(second), cl.SUBMITTED, "the status")
"""


def exported(shell, check, *arguments):
    for earlier in shell.folder.glob("fault.*"):
        earlier.unlink()
    shell("replay", "run", check, *arguments, "--export", "fault.py")
    script = (shell.folder / "fault.py").read_text()
    assert "import gpuconform" not in script
    return script


def status_of(shell, **variables):
    environment = {**os.environ, **shell.variables, **variables}
    command = [sys.executable, "fault.py"]
    return subprocess.run(command, cwd=shell.folder, env=environment, check=False).returncode


def test_faults_of_pocl_become_a_few_calls(shell):
    chosen = "follows_transfers[buffers-boxes_within_one] or are_needed[sub_device]"
    run = shell("run", "--device", "opencl", "--only", "runtime", "-k", chosen, "--out", "run")
    assert run.returncode == 0, run.stdout
    if {result.outcome for result in shell.results().values()} != {"crash", "fail"}:
        pytest.skip("this PoCL lacks one of the faults")
    assert exported(shell, SUB_DEVICE).count("('cl") <= 10
    assert status_of(shell) < 0
    assert exported(shell, OVERLAP).count("('cl") <= 10
    assert status_of(shell) == 1
    if Path(OCLGRIND).exists():
        assert status_of(shell, OCL_ICD_VENDORS=OCLGRIND) == 0


def test_a_callback_makes_its_calls_in_the_script_too(shell):
    assert shell(*shell.own_checks(IN_A_CALLBACK, "opencl")).returncode == 1
    script = exported(shell, "custom.callback", "--custom", "test_own.py")
    assert "\n    api('clSetUserEventStatus'" in script
    assert status_of(shell) == 1
