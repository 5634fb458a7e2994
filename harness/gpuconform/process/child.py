"""The runner's end of a child process that may crash, hang or refuse to die."""

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import msgspec

from gpuconform.device.pci import bind
from gpuconform.errors import GpuconformError
from gpuconform.masking import masked
from gpuconform.process.forks import Forked, ForkServers

_TICK_SECONDS = 0.2
_KILL_SECONDS = 10
_STDERR_BYTES = 4000


class InterruptedRunError(GpuconformError):
    """The run was told to stop, or cannot go on. The message says why."""


class Stop:
    """A request that every thread of a run stop, with the first reason given."""

    def __init__(self) -> None:
        self.reason: str | None = None

    def request(self, reason: str) -> None:
        self.reason = self.reason or reason

    def check(self) -> None:
        if self.reason:
            raise InterruptedRunError(self.reason)


@dataclass(frozen=True)
class Exited:
    code: int

    @property
    def signal_name(self) -> str | None:
        if self.code >= 0:
            return None
        return signal.Signals(-self.code).name if -self.code in _NAMED else f"signal {-self.code}"

    def __str__(self) -> str:
        name = self.signal_name
        return f"was killed by {name}" if name else f"exited with status {self.code}"


@dataclass(frozen=True)
class TimedOut:
    seconds: float

    def __str__(self) -> str:
        return f"did not finish in {self.seconds:g} s"


_NAMED = {member.value for member in signal.Signals}
# A scheduler, a user or a resource limit sends these; a driver's fault raises none of them.
_FROM_OUTSIDE = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGXCPU,
    signal.SIGXFSZ,
}


class Child:
    """``python -m module``, in a process group of its own. Leaving the block kills the group.

    With ``forks`` it is forked from their server, and dies with that. Otherwise it dies with the
    thread that started it, so that thread must outlive the block.
    """

    def __init__(
        self,
        module: str,
        request: object,
        answers: Any,
        environment: Mapping[str, str],
        stop: Stop,
        forks: ForkServers | None = None,
        numa_node: int | None = None,
    ) -> None:
        self.abandoned = False
        """Whether it outlived SIGKILL, as a process stuck in a kernel driver does."""
        self._stop = stop
        self._missed_deadline: float | None = None
        self._decoder = msgspec.json.Decoder(answers)
        self._unread = bytearray()
        self._stderr = bytearray()
        their_request, self._requests = os.pipe()
        self._answers, theirs = os.pipe()
        self._errors, their_errors = os.pipe()
        streams = their_request, theirs, their_errors
        try:
            self._process = (
                Forked(forks.server_for(environment), streams)
                if forks
                else _spawn(module, environment, *streams)
            )
        finally:
            for descriptor in streams:
                os.close(descriptor)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._answers, selectors.EVENT_READ, self._unread)
        self._selector.register(self._errors, selectors.EVENT_READ, self._stderr)
        if isinstance(self._process, Forked):
            self._process.start(environment, numa_node)
        else:
            bind(self.pid, numa_node)
        self.send(request)

    def send(self, request: object) -> None:
        """Send a further request only once the child has read the last."""
        line = msgspec.json.encode(request) + b"\n"
        threading.Thread(target=_send, args=[line, os.dup(self._requests)], daemon=True).start()

    @property
    def pid(self) -> int:
        """The process id. A forked child has none before its first message."""
        self._process.poll()
        return self._process.pid

    def receive(
        self, seconds: float, since: float | None = None, idle: Callable[[], None] | None = None
    ) -> Any:
        """Return the next message, ``Exited``, or ``TimedOut`` once ``seconds`` have passed."""
        deadline = (time.monotonic() if since is None else since) + seconds
        while True:
            self._stop.check()
            if (end := self._unread.find(b"\n")) >= 0:
                line = bytes(self._unread[:end])
                del self._unread[: end + 1]
                return self._decoder.decode(line)
            if self._missed_deadline == deadline:
                return TimedOut(seconds)
            if time.monotonic() > deadline:
                # Look once more: it may be we who were held up, with the answer waiting.
                self._missed_deadline = deadline
            code = self._process.poll()
            if not self._read(0 if code is not None else _TICK_SECONDS) and code is not None:
                return self._ending(code)
            if idle:
                idle()

    def take_stderr(self) -> str:
        """Return the end of what the child has printed since this was last called."""
        self._read(0)
        text = self._stderr.decode(errors="replace").strip()
        self._stderr.clear()
        return masked(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            try:
                self._process.wait(_KILL_SECONDS)
            except subprocess.TimeoutExpired:
                self.abandoned = True
        if isinstance(self._process, Forked):
            self._process.close()
        self._selector.close()
        os.close(self._requests)
        os.close(self._answers)
        os.close(self._errors)

    def _ending(self, code: int) -> Exited:
        """Stop the run, if what ended the child was no driver's doing."""
        if isinstance(self._process, Forked) and self._process.orphaned:
            self._stop.request("the process that starts workers ended, or could not fork")
        elif -code in _FROM_OUTSIDE:
            self._stop.request(f"a worker {Exited(code)}, which came from outside the run")
        self._stop.check()
        return Exited(code)

    def _read(self, seconds: float) -> bool:
        """Take in what is waiting on either pipe, and tell whether there was anything."""
        if not self._selector.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(seconds)
            return False
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if data := os.read(key.fd, 1 << 16):
                key.data.extend(data)
            else:
                self._selector.unregister(key.fd)
        del self._stderr[:-_STDERR_BYTES]
        return bool(ready)


def _spawn(
    module: str, environment: Mapping[str, str], request: int, answers: int, errors: int
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        # -P: a numpy.py in the user's working directory is not ours to import.
        [sys.executable, "-P", "-m", module, str(os.getpid()), str(answers)],
        stdin=request,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        pass_fds=[answers],
        env=environment,
        start_new_session=True,
    )


def _send(line: bytes, descriptor: int) -> None:
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(line)
