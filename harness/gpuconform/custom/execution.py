"""Running a command once, under a keeper, and reading its output in bounded memory."""

import json
import os
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpuconform.custom.output import Transcript
from gpuconform.process import keeper

_IN_MEMORY_BYTES = 16 << 20
_MOST_SPOOLED_BYTES = 1 << 30
_MOST_CHUNKS = 1 << 20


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
    with process, ours, _Spool(transcript) as spool:
        request = vars(invocation) | {"folder": str(invocation.folder)}
        ours.sendall(json.dumps(request | {"cores": list(invocation.cores)}).encode() + b"\n")
        answer = _read_until_answer(process, ours, spool)
    transcript.close()
    return msgspec.json.decode(answer, type=Ending) if answer else Ending(process.returncode)


class _Spool:
    """Holds output back until the command has ended: while we scanned it, the pipe would fill,
    and the wait would count as the command's time."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._chunks: list[tuple[bool, int]] = []

    def add(self, is_stdout: bool, data: bytes) -> None:
        self._chunks.append((is_stdout, self._file.write(data)))
        if self._file.tell() > _MOST_SPOOLED_BYTES or len(self._chunks) > _MOST_CHUNKS:
            self._drain()

    def _drain(self) -> None:
        transcript = self._transcript
        self._file.seek(0)
        for is_stdout, size in self._chunks:
            stream = transcript.stdout if is_stdout else transcript.stderr
            transcript.add(stream, self._file.read(size))
        self._chunks.clear()
        self._file.seek(0)

    def __enter__(self) -> "_Spool":
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._drain()


def _read_until_answer(
    process: subprocess.Popen[bytes], link: socket.socket, spool: _Spool
) -> bytes:
    """A process that cannot be killed keeps the pipes open, so their end is not waited for."""
    assert process.stdout
    assert process.stderr
    answer: bytes | None = None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, True)
        selector.register(process.stderr, selectors.EVENT_READ, False)
        selector.register(link, selectors.EVENT_READ)
        while ready := selector.select(None if answer is None else 0):
            for key, _ in ready:
                data = os.read(key.fd, 1 << 16)
                if key.data is None:
                    answer = data
                elif data:
                    spool.add(key.data, data)
                    continue
                selector.unregister(key.fd)
    return answer or b""
