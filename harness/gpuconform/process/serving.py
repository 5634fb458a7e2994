"""The child's end of the link to the runner: JSON lines on stdin, and on a pipe."""

import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal, NoReturn, TypeVar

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


_requests: BinaryIO


def next_request(kind: type[Request]) -> Request:
    """Wait for what the runner sends next. If it has hung up, there is nothing left to do."""
    if not (line := _requests.readline()):
        os._exit(0)
    return msgspec.json.decode(line, type=kind)


def _with_room_for_frames(work: Callable[..., None], *arguments: object) -> None:
    """Have CPython keep all deeper frames in one block: the rest of this frame's power of two.

    Otherwise it maps and unmaps 16 KiB each time that a call crosses the end of a block.
    """
    work(*arguments)


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=2**16)


def serve(kind: type[Request], work: Callable[[Request, Callable[[Any], None]], None]) -> NoReturn:
    """Read the request, do the work and exit, without giving a driver's exit handlers a turn."""
    global _requests
    parent, descriptor = map(int, sys.argv[1:3])
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # pytest would turn it into an orderly exit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(os.environ.pop(FOLDER_VARIABLE, os.curdir))
    os.set_inheritable(descriptor, False)
    channel = os.fdopen(descriptor, "wb")
    _requests = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:  # Whatever else reads stdin must not wait for us.
        os.dup2(nothing.fileno(), 0)

    def send(message: Any) -> None:
        channel.write(msgspec.json.encode(message) + b"\n")
        channel.flush()

    try:
        _with_room_for_frames(work, next_request(kind), send)
    except Exception as error:
        traceback.print_exc()
        send(Aborted("harness", f"{type(error).__name__}: {error}"))
    sys.stderr.flush()
    os._exit(0)
