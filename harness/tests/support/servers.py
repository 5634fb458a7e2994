"""Real servers that a test starts for itself, on free ports of the loopback interface."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

LOOPBACK = "127.0.0.1"


def needing(*programs):
    absent = [name for name in programs if shutil.which(name) is None]
    return pytest.mark.skipif(bool(absent), reason=f"not on PATH: {', '.join(absent)}")


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def serving(command, log, is_ready):
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as process,
    ):
        try:
            deadline = time.monotonic() + 180
            while not is_ready():
                assert process.poll() is None, log.read_text()[-3000:]
                assert time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.5)
            yield
        finally:
            process.kill()
