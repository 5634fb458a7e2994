"""Calling functions in another process on the device under test, which may crash or hang there."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self, TypeVar, cast

import psutil

from gpuconform.checks import context
from gpuconform.checks.assertions import NonconformanceError
from gpuconform.checks.requirements import Lacking
from gpuconform.process.child import Exited, TimedOut
from gpuconform.process.orphans import die_with
from gpuconform.report.model import Outcome
from gpuconform.runner.schedule.journal import signature_of

T = TypeVar("T")
_START_SECONDS = 60
_POLL_SECONDS = 0.25
_MAIN = f"from {__name__} import _main; _main()"


class ProcessLostError(NonconformanceError):
    """An isolated process died or hung. The outcome is then ``crash`` or ``timeout``."""

    def __init__(self, ending: Exited | TimedOut) -> None:
        super().__init__("", f"an isolated process {ending}")
        self.signature = signature_of(ending)
        self.outcome: Outcome = "crash" if isinstance(ending, Exited) else "timeout"


class Isolated:
    """A process that starts at the first call, and again after it was lost.

    Use it in a ``with`` block, from a thread that outlives the block. Several may work at once.
    """

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._process: subprocess.Popen[bytes] | None = None

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        seconds: float = 30,
        busy_seconds: float | None = None,
    ) -> T:
        """Return ``function(*arguments)``, or raise what it raised there.

        The function must be importable by name, and reaches the device through
        ``current_device()``. Its arguments and result are pickled. What it notes is not kept.
        A call that spins is given up on after ``busy_seconds`` of both processor time and wall
        time. That limit can be short, since a crowded machine does not bring it closer.
        """
        if self._process is None:
            self._start()
        self._link.send((function, arguments))
        if busy_seconds is not None:
            self._outwait(seconds, busy_seconds)
        return cast(T, self._answer(seconds))

    def exit(self, seconds: float = 30) -> None:
        """Let the process end as a program does, with the driver's exit handlers, and status 0."""
        if self._process:
            self._link.close()
            if (ending := self._ending(seconds)) != Exited(0):
                raise ProcessLostError(ending)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ending(0)

    def _start(self) -> None:
        self._link, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", _MAIN, str(os.getpid()), str(theirs.fileno())]
            variables = {**os.environ, **self._variables}
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=variables)
        self._link.send((context.configure, (context.suite_options(), context.current_target())))
        self._answer(_START_SECONDS)

    def _outwait(self, seconds: float, busy_seconds: float) -> None:
        assert self._process
        process, started = psutil.Process(self._process.pid), time.monotonic()
        used_before = sum(process.cpu_times()[:2])
        while not self._link.poll(_POLL_SECONDS):
            waited, used = time.monotonic() - started, sum(process.cpu_times()[:2]) - used_before
            if waited > seconds or min(waited, used) > busy_seconds:
                self._ending(0)
                raise ProcessLostError(TimedOut(seconds if waited > seconds else busy_seconds))

    def _answer(self, seconds: float) -> Any:
        if not self._link.poll(seconds):
            self._ending(0)
            raise ProcessLostError(TimedOut(seconds))
        try:
            result, failure = self._link.recv()
        except (EOFError, ConnectionError):
            raise ProcessLostError(self._ending(_START_SECONDS)) from None
        if failure is None:
            return result
        kind, error_arguments, fields = failure
        error = kind.__new__(kind)
        error.args, error.__dict__ = error_arguments, fields
        raise error

    def _ending(self, seconds: float) -> Exited | TimedOut:
        """Wait for the process to end, and kill it if it does not."""
        process, self._process = self._process, None
        if process is None:
            return Exited(0)
        try:
            return Exited(process.wait(seconds))
        except subprocess.TimeoutExpired:
            process.kill()
            return TimedOut(seconds)
        finally:
            self._link.close()


def _serve(link: Connection) -> None:
    while True:
        try:
            request = link.recv_bytes()
        except EOFError:
            return
        try:
            function, arguments = pickle.loads(request)
            link.send((function(*arguments), None))
        except (Exception, Lacking) as error:
            # Pickle would call the constructor with the message alone.
            link.send((None, (type(error), error.args, vars(error))))


def _main() -> None:
    die_with(int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _serve(Connection(int(sys.argv[2])))
