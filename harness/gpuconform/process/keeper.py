"""``python -m gpuconform.process.keeper LINK``: runs a program, and leaves none of its descendants.

A process group would not do: launchers such as torchrun and mpirun start sessions of their own. So
the keeper adopts every orphan beneath it. It is in a session of its own, and cleans up when the
other end of the socket ``LINK`` closes, so even after SIGKILL has ended the run.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 10


def _watch(link: int, seconds: float, argv: list[str]) -> dict[str, Any]:
    """Return how the program ended. Without a ``code``, it is still running."""
    ending: dict[str, Any] = {}
    ended, ending_now = os.pipe()
    os.set_blocking(ending_now, False)
    signal.set_wakeup_fd(ending_now)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: ending.update(code=-number))
    started = time.perf_counter()
    try:
        # In a session of its own, its `kill 0` does not reach us.
        process = subprocess.Popen(argv, start_new_session=True)
    except OSError as error:
        return {"refusal": error.strerror}

    def wait() -> None:
        ending.update(code=process.wait(), seconds=time.perf_counter() - started)
        os.write(ending_now, b".")

    threading.Thread(target=wait, daemon=True).start()
    select.select([link, ended], [], [], seconds)
    return dict(ending)


def _kill_descendants() -> None:
    deadline = time.monotonic() + _KILL_SECONDS
    while (found := psutil.Process().children(recursive=True)) and time.monotonic() < deadline:
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        time.sleep(0.01)


def main() -> None:
    link = int(sys.argv[1])
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with os.fdopen(link, "rb", closefd=False) as reader:
        request = json.loads(reader.readline())
    os.environ.clear()
    os.environ.update(request["variables"])
    os.chdir(request["folder"])
    if request["cores"]:
        os.sched_setaffinity(0, request["cores"])
    try:
        ending = _watch(link, request["seconds"], request["argv"])
    finally:
        _kill_descendants()
    with suppress(OSError):
        os.write(link, json.dumps(ending).encode())


if __name__ == "__main__":
    main()
