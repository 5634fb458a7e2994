"""A program that opens a device, runs one kernel and tells what that took.

It imports no more than an application would, so that the figures are the driver's.
"""

import os
import pickle
import subprocess
import sys
import time
from importlib import import_module
from typing import Any, NamedTuple, cast

import numpy as np
import psutil

from gpuconform.backends import DriverError, KernelDevice, load_driver
from gpuconform.loader import Format
from gpuconform.process.orphans import die_with
from gpuconform.target import backend_named


class Request(NamedTuple):
    backend: str
    ordinal: int
    format: Format
    image: bytes
    options: tuple[str, ...]


class Costs(NamedTuple):
    seconds: float
    """From before the driver is loaded until the kernel's result is back."""
    context_bytes: int
    program_bytes: int
    """As ``context_bytes``, this is the growth of the resident set."""
    free_device_bytes: int
    launches: int


def in_new_process(request: Request, seconds: float) -> Costs:
    """Raise the driver's error there, or ``SubprocessError`` if the process dies or hangs."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _main; _main({os.getpid()})"]
    finished = subprocess.run(
        command, input=pickle.dumps(request), stdout=subprocess.PIPE, timeout=seconds, check=True
    )
    answer = pickle.loads(finished.stdout)
    if isinstance(answer, Costs):
        return answer
    raise DriverError(*answer)


def _measure(request: Request) -> Costs:
    import_module(f"{backend_named(request.backend).package}.device")  # The bindings' own start.
    process = psutil.Process()
    bare, started = process.memory_info().rss, time.perf_counter()
    device = cast(KernelDevice, load_driver(request.backend).open_device(request.ordinal))
    counter = device.upload(np.zeros(1, np.uint32))
    with_context = process.memory_info().rss
    kernel = device.build(request.format, request.image, request.options).kernel("tally")
    kernel.launch_over(1, counter, group=1)
    launches = int(counter.read(np.uint32)[0])
    seconds = time.perf_counter() - started
    growth = with_context - bare, process.memory_info().rss - with_context
    return Costs(seconds, *growth, device.free_memory(), launches)


def _main(parent: int) -> None:
    die_with(parent)
    with os.fdopen(os.dup(1), "wb") as channel:
        os.dup2(2, 1)  # A driver may print.
        answer: Any
        try:
            answer = _measure(pickle.load(sys.stdin.buffer))
        except DriverError as error:
            answer = error.call, error.status, error.log, error.backend
        pickle.dump(answer, channel)
    os._exit(0)  # How a process ends is another check's subject.
