"""Waiting for processes, and checks that never end."""

import time

import psutil

ENDLESS_CHECKS = """
    def test_first(): pass

    def test_endless():
        time.sleep(1)
        Path("pid").write_text(str(os.getpid()))
        time.sleep(600)
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
