"""A process that imports everything but a driver once, and forks a worker on each request.

For each worker there is a keeper between the two, which reports how the worker ended. Each dies
with its parent, and the server ends when the runner's socket closes, so none outlives a run.
"""

import gc
import mmap
import os
import random
import runpy
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import NoReturn

from gpuconform.device.pci import bind
from gpuconform.process.orphans import die_with

_ALSO_IMPORTED = (
    "gpuconform.backends.runtime",
    "gpuconform.custom",
    "gpuconform.gemm.verify",
    "gpuconform.gemm.workload",
    "gpuconform.rnn",
    "hypothesis.extra.numpy",
    "mpmath",
    "numpy.random",
    "pytest_benchmark.plugin",
)
"""What collecting checks imports. None may load a binding or Numba, or read a cache's variable."""
_MOST_PADDING_PAGES = 512
_LAST_WAIT_SECONDS = 0.1


def _serve(module: str, requests: socket.socket) -> None:
    gc.disable()
    for name in (module, *_ALSO_IMPORTED):
        with suppress(Exception):  # The worker that needs it fails again, and is listened to.
            import_module(name)
    sys.modules.pop(module, None)
    gc.freeze()
    gc.enable()
    server = os.getpid()
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            die_with(server)
            _keep(module, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        _reap(os.WNOHANG)
    # If the runner was killed, workers are still running, and only our own end stops them.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.setitimer(signal.ITIMER_REAL, _LAST_WAIT_SECONDS)
    _reap(0)


def _reap(options: int) -> None:
    """Wait for keepers, so that the time and memory of workers are accounted to the run."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _keep(module: str, link: int, request: int, answers: int, errors: int) -> NoReturn:
    """Run one worker. The link is given its process id, and then its exit code."""
    try:
        runner, keeper = Connection(link), os.getpid()
        environment, numa_node = runner.recv()
        if (worker := os.fork()) == 0:
            os.setsid()
            runner.send(os.getpid())
            runner.close()
            bind(os.getpid(), numa_node)
            _adopt(environment, request, errors)
            sys.argv[1:] = str(keeper), str(answers)
            runpy.run_module(module, run_name="__main__")
        else:
            for descriptor in (request, answers, errors):
                os.close(descriptor)
            runner.send(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _adopt(environment: dict[str, str], request: int, errors: int) -> None:
    """Become what a new interpreter would be, with these variables and standard streams."""
    for descriptor, standard in ((request, 0), (errors, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    # Where a driver and its buffers lie affects their speed, and must vary between processes.
    _padding.append(mmap.mmap(-1, mmap.PAGESIZE * random.randint(1, _MOST_PADDING_PAGES)))


_padding: list[mmap.mmap] = []

if __name__ == "__main__":
    _serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
    os._exit(0)
