"""A child process that reports GPUs' errors for a whole run, and so outlives every worker."""

import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module

from msgspec import Struct, convert

from gpuconform.device import Identity
from gpuconform.process.serving import Aborted, serve
from gpuconform.report.model import HardwareEvent
from gpuconform.target import backend_named

FINISH = signal.SIGUSR1
"""On this signal it reads everything once more, and exits."""
_TICK_SECONDS = 0.1
_COUNTER_SECONDS = 5


class Watching(Struct, tag=True):
    """Errors count from now."""

    unwatched: dict[int, str]
    """By a GPU's place in the request: why its Xid errors go unseen."""


class Logged(Struct, tag=True):
    place: int
    """Of the GPU in the request."""
    event: HardwareEvent


Answer = Watching | Logged | Aborted


def watch(gpus: list[Identity], send: Callable[[Answer], None]) -> None:
    asked_to_finish: list[int] = []
    signal.signal(FINISH, lambda number, _: asked_to_finish.append(number))
    with ExitStack() as stack:
        logs = {}
        for place, gpu in enumerate(gpus):
            module = import_module(str(backend_named(gpu.backend).telemetry))
            if log := stack.enter_context(module.error_log(gpu)):
                logs[place] = log
        send(Watching({place: log.unwatched for place, log in logs.items() if log.unwatched}))
        counted, last = time.monotonic(), False
        while not last:
            time.sleep(_TICK_SECONDS)
            last = bool(asked_to_finish)
            if thorough := last or time.monotonic() > counted + _COUNTER_SECONDS:
                counted = time.monotonic()
            for place, log in logs.items():
                for kind, number in log.take(thorough):
                    send(Logged(place, convert({"kind": kind, "number": number}, HardwareEvent)))


if __name__ == "__main__":
    serve(list[Identity], watch)
