"""Running a command once, under a keeper, and reading its output in bounded memory."""

import json
import os
import selectors
import socket
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpuconform.custom.output import Transcript
from gpuconform.process import keeper


class Ending(msgspec.Struct):
    code: int | None = None
    """As in ``subprocess``; ``None`` if the time ran out, or the program did not start."""
    seconds: float = 0.0
    refusal: str | None = None
    """Why the program did not start."""


@dataclass(frozen=True)
class Invocation:
    argv: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    seconds: float
    cores: Collection[int]


def execute(invocation: Invocation, transcript: Transcript) -> Ending:
    """Return once the program and every process that it started have ended."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", keeper.__name__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    with process, ours:
        request = vars(invocation) | {"folder": str(invocation.folder)}
        ours.sendall(json.dumps(request | {"cores": list(invocation.cores)}).encode() + b"\n")
        answer = _read_until_answer(process, ours, transcript)
    transcript.close()
    return msgspec.json.decode(answer, type=Ending) if answer else Ending(process.returncode)


def _read_until_answer(
    process: subprocess.Popen[bytes], link: socket.socket, transcript: Transcript
) -> bytes:
    """A process that cannot be killed keeps the pipes open, so their end is not waited for."""
    assert process.stdout
    assert process.stderr
    answer: bytes | None = None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, transcript.stdout)
        selector.register(process.stderr, selectors.EVENT_READ, transcript.stderr)
        selector.register(link, selectors.EVENT_READ)
        while ready := selector.select(None if answer is None else 0):
            for key, _ in ready:
                data = os.read(key.fd, 1 << 16)
                if key.data is None:
                    answer = data
                elif data:
                    transcript.add(key.data, data)
                    continue
                selector.unregister(key.fd)
    return answer or b""
