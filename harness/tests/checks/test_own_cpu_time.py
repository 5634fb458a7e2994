"""What a benchmark's own processes compute is no disturbance."""

import subprocess
import sys

from gpuconform.checks.telemetry import _cpu_seconds

BUSY_THEN_IDLE = """
import sys, time
while time.process_time() < 0.5:
    pass
print(flush=True)
sys.stdin.read()
"""


def test_a_child_counts_while_it_lives_and_after_its_end():
    before = _cpu_seconds().ours
    command = [sys.executable, "-c", BUSY_THEN_IDLE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert _cpu_seconds().ours - before > 0.4
    assert _cpu_seconds().ours - before > 0.4
