"""A fault of the machine is named, and no driver is blamed for it."""

import os
import resource
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gpuconform.report.model import Signature
from gpuconform.runner import machine
from support.commands import Shell
from support.processes import ENDLESS_CHECKS, HANG_SECONDS, is_gone, wait_until
from support.reports import check, cpu, report, run, save
from support.scenes import crowded_run, save_fleet

COMMAND = [sys.executable, "-m", "gpuconform"]


@pytest.mark.parametrize(
    ("flag", "limit", "value"),
    [
        ("ulimit -f", resource.RLIMIT_FSIZE, 200 << 10),
        ("ulimit -v", resource.RLIMIT_AS, 700_000 << 10),
    ],
)
def test_a_low_limit_is_named(shell, flag, limit, value):
    process = subprocess.run(
        [*COMMAND, "run", "--profile", "smoke", "--out", shell.folder / "run"],
        env=os.environ | shell.variables,
        preexec_fn=lambda: resource.setrlimit(limit, (value, value)),
        capture_output=True,
        text=True,
    )
    said = " ".join((process.stdout + process.stderr).split())
    assert (process.returncode, "Traceback" in said) == (3, False)
    assert f"this machine is at fault, not a driver: {flag}" in said
    assert shell.load().info.environment.limits[flag].startswith(str(value))


@pytest.mark.parametrize(
    ("disk", "named"),
    [({"f_flag": os.ST_NOEXEC}, "noexec"), ({"f_favail": 3}, "inodes"), ({"f_bavail": 0}, "full")],
)
def test_the_disk_is_tried_before_a_driver_is_blamed(monkeypatch, tmp_path, disk, named):
    sound = {"f_flag": 0, "f_bavail": 10**6, "f_frsize": 4096, "f_files": 10**6, "f_favail": 10**5}
    crash = check(outcome="crash", signature=Signature(kind="signal", status="SIGABRT"))
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(**sound | disk))
    with pytest.raises(machine.MachineError, match=named):
        machine.rule_out(crash, cpu(), tmp_path, tmp_path)


def test_a_signal_that_reaches_the_worker_first_is_no_crash(shell):
    process = shell.start(*shell.own_checks(ENDLESS_CHECKS))
    pid_file = shell.folder / "pid"
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    os.kill(int(pid_file.read_text()), signal.SIGTERM)
    output, _ = process.communicate(timeout=HANG_SECONDS)
    assert (process.returncode, "SIGTERM" in output) == (3, True)
    assert [result.outcome for result in shell.results().values()] == ["pass"]


def test_a_closed_pipe_changes_neither_the_status_nor_the_files(shell):
    old, new = (save(crowded_run(driver, 2, 50), shell.folder / driver) for driver in ("1", "2"))
    reading, writing = os.pipe()
    os.close(reading)
    for options in ([], ["--json"]):
        arguments = ["gate", old, new, "--out", shell.folder / "verdict", *options]
        assert (
            subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=writing).returncode == 0
        )
    os.close(writing)
    assert (shell.folder / "verdict" / "gate.html").exists()


def test_a_full_disk_is_not_bad_input(tmp_path):
    old, new = (save(run(report()), tmp_path / name) for name in "ab")
    process = subprocess.run(
        [*COMMAND, "gate", old, new, "--out", tmp_path / "verdict"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        capture_output=True,
        text=True,
    )
    assert (process.returncode, "Traceback" in process.stderr) == (3, False)


ENDLESS_FLEET = """
import os, pathlib, time
from gpuconform.cli import main
from gpuconform.report import folders
from gpuconform.verdict.fleet import runners

def gate_without_end(*_):
    pathlib.Path(f"{os.getpid()}.worker").touch()
    time.sleep(600)

os.sched_getaffinity, folders._ITEMS_PER_WORKER = lambda _: {0, 1}, 1
runners._gate_runner = gate_without_end
main()
"""


def test_killing_a_fleet_leaves_no_worker(tmp_path):
    old, new = (save_fleet(tmp_path / driver, driver, 2) for driver in ("570", "580"))
    with Shell(tmp_path, ("-c", ENDLESS_FLEET)).start("fleet", old, new) as process:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.worker"))) == 2)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    wait_until(lambda: all(is_gone(int(each.stem)) for each in tmp_path.glob("*.worker")))


@pytest.mark.parametrize("arguments", [["run", "--runner"], ["run", "-k"], ["gate", "old"]])
def test_an_argument_that_is_not_utf_8_is_bad_input(shell, arguments):
    process = shell(*arguments, os.fsdecode(b"caf\xe9"))
    assert (process.returncode, "not valid UTF-8" in process.stdout) == (2, True)
