"""The child's end of the link to the runner: a request on stdin, JSON lines on a pipe."""

import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any, Literal, NoReturn, TypeVar

import msgspec
from msgspec import Struct

from gpuconform.process.orphans import die_with

Request = TypeVar("Request")

FOLDER_VARIABLE = "GPUCONFORM_CHILD_FOLDER"
"""Where the child works. Drivers leave dumps and traces in the working folder."""


class Aborted(Struct, tag=True):
    """The worker cannot go on, for the user's input, the device, its other users or our fault."""

    blame: Literal["input", "device", "tenant", "harness"]
    message: str


def serve(kind: type[Request], work: Callable[[Request, Callable[[Any], None]], None]) -> NoReturn:
    """Read the request, do the work and exit, without giving a driver's exit handlers a turn."""
    parent, descriptor = map(int, sys.argv[1:3])
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # pytest would turn it into an orderly exit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(os.environ.pop(FOLDER_VARIABLE, os.curdir))
    os.set_inheritable(descriptor, False)
    channel = os.fdopen(descriptor, "wb")

    def send(message: Any) -> None:
        channel.write(msgspec.json.encode(message) + b"\n")
        channel.flush()

    try:
        work(msgspec.json.decode(sys.stdin.buffer.read(), type=kind), send)
    except Exception as error:
        traceback.print_exc()
        send(Aborted("harness", f"{type(error).__name__}: {error}"))
    sys.stderr.flush()
    os._exit(0)
