"""Waiting for processes, and checks that never end."""

import time

import psutil

HANG_SECONDS = 300
"""Far more than any load needs, and less than an endless check sleeps."""
FIRST_CHECK = """
    def test_first(): pass

    def wait_until_the_first_is_saved():
        report = Path(__file__).parent / "run" / "devices" / "host.json"
        while not (report.exists() and '"custom.first"' in report.read_text()):
            time.sleep(0.02)
"""
ENDLESS_CHECKS = f"""{FIRST_CHECK}
    def test_endless():
        wait_until_the_first_is_saved()
        Path("pid").write_text(str(os.getpid()))
        time.sleep(600)
"""


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
