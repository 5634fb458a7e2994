"""However a run is ended, no worker outlives it and what had finished can be read."""

import errno
import signal
from unittest.mock import Mock

import psutil
import pytest

from gpuconform.process.child import Stop
from gpuconform.report import store
from gpuconform.runner.options import RunOptions
from gpuconform.runner.run import RunHooks, execute
from support.processes import ENDLESS_CHECKS, FIRST_CHECK, HANG_SECONDS, is_gone, wait_until


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_readable_run_and_no_worker(shell, ending):
    process = shell.start(*shell.own_checks(ENDLESS_CHECKS), TMPDIR=str(shell.folder))
    pid_file = shell.folder / "pid"
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    process.send_signal(ending)
    output, _ = process.communicate(timeout=HANG_SECONDS)

    wait_until(lambda: is_gone(int(pid_file.read_text())))
    assert process.returncode == (-ending if ending == signal.SIGKILL else 3)
    assert "Traceback" not in output
    assert not shell.load().info.complete
    assert not shell.load().devices[0].complete
    assert {name: result.outcome for name, result in shell.results().items()} == {"first": "pass"}
    assert shell("gate", "run", "run").returncode == 3


def fill_disk_after_the_second_check(monkeypatch):
    write, full = store.write_atomically, []

    def write_unless_full(path, data):
        if full or (path.name == "host.json" and b"custom.second" in data):
            full.append(path)
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(store, "write_atomically", write_unless_full)


def test_a_full_disk_stops_the_run_and_keeps_what_was_saved(shell, monkeypatch):
    shell.own_checks(f"""{FIRST_CHECK}
    def test_second(): wait_until_the_first_is_saved()
    def test_endless(): time.sleep(600)
    """)
    monkeypatch.setenv("GPUCONFORM_LOCK_DIR", shell.variables["GPUCONFORM_LOCK_DIR"])
    request = RunOptions(
        runner="test",
        devices=["host"],
        areas=["custom"],
        custom=[str(shell.folder / "test_own.py")],
        out=str(shell.folder / "run"),
    )
    hooks = RunHooks(*[lambda *_: None] * 3, *[lambda _: {}] * 3)

    fill_disk_after_the_second_check(monkeypatch)

    (run,) = execute([(request, Mock())], lambda _: hooks, Stop())

    assert "No space left" in run.info.interruption
    assert not shell.load().complete
    assert list(shell.results()) == ["first"]
    assert not [
        child for child in psutil.Process().children() if "gpuconform" in str(child.cmdline())
    ]
