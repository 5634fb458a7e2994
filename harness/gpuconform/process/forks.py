"""The runner's end of the fork server."""

import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Self

_SERVER = "gpuconform.process.fork_server"
_EXIT_SECONDS = 0.5
_READ_AT_START = (
    "GLIBC_",
    "LANG",
    "LC_",
    "LD_",
    "MALLOC_",
    "MKL_",
    "NPY_",
    "OMP_",
    "OPENBLAS_",
    "PYTHON",
)
"""Prefixes of the variables that a forked process would be too late to set."""


class Forked:
    """A worker that a server was asked for, with as much of ``Popen`` as the runner needs."""

    def __init__(self, server: socket.socket, streams: Sequence[int]) -> None:
        self.pid = 0
        """Zero until the worker exists."""
        self.returncode: int | None = None
        self.orphaned = False
        """Whether its server or its keeper ended first, which takes the worker along."""
        self._link, theirs = Pipe()
        with theirs, suppress(ConnectionError):
            socket.send_fds(server, [b"w"], [theirs.fileno(), *streams])

    def start(self, environment: Mapping[str, str], numa_node: int | None) -> None:
        """Send the worker its variables. This may block until the server is ready."""
        with suppress(OSError):
            self._link.send((dict(environment), numa_node))

    def poll(self) -> int | None:
        while self.returncode is None and not self._link.closed and self._link.poll():
            self._take_message()
        return self.returncode

    def wait(self, timeout: float) -> int:
        while self.returncode is None:
            if not self._link.poll(timeout):
                raise subprocess.TimeoutExpired("a worker", timeout)
            self._take_message()
        return self.returncode

    def close(self) -> None:
        """Hang up. A worker that has not yet told its process id then ends by itself."""
        self._link.close()

    def _take_message(self) -> None:
        try:
            if self.pid:
                self.returncode = self._link.recv()
            else:
                self.pid = self._link.recv()
        except (EOFError, ConnectionError):
            self.orphaned, self.returncode = True, 1


class ForkServers:
    """Forks ``python -m module`` from a server, of which each way to start Python has its own."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._lock = threading.Lock()
        self._servers: dict[object, tuple[subprocess.Popen[bytes], socket.socket]] = {}

    def server_for(self, environment: Mapping[str, str]) -> socket.socket:
        """Return the socket of the server for these variables, and start it if need be."""
        key = frozenset(item for item in environment.items() if item[0].startswith(_READ_AT_START))
        with self._lock:
            if key not in self._servers:
                self._servers[key] = self._start(environment)
            return self._servers[key][1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the servers and their workers. A later worker gets a new server."""
        while self._servers:
            _, (process, requests) = self._servers.popitem()
            requests.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            process.kill()
            process.wait()

    def _start(
        self, environment: Mapping[str, str]
    ) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", _SERVER, self._module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        return process, ours
