"""File locks that keep this run's workers, and other runs', out of each other's way."""

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from gpuconform.errors import InputError
from gpuconform.process.child import Stop
from gpuconform.report.identity import hardware_names
from gpuconform.report.model import DeviceInfo

FOLDER_VARIABLE = "GPUCONFORM_LOCK_DIR"
# Not TMPDIR, which CI jobs on one machine do not share.
_DEFAULT_FOLDER = "/tmp/gpuconform-locks"
_POLL_SECONDS = 0.05


class Locks:
    """Checks share the machine and hold their GPU; a benchmark holds the machine alone."""

    def __init__(self, stop: Stop, waiting: Callable[[str], None]) -> None:
        self._stop = stop
        self._waiting = waiting
        self._turn = threading.Lock()
        self._folder = Path(os.environ.get(FOLDER_VARIABLE) or _DEFAULT_FOLDER)
        os.close(self._open("machine"))

    @contextmanager
    def for_checks(self, *devices: DeviceInfo) -> Iterator[None]:
        """With no device, this is for discovery, which must only stay clear of benchmarks."""
        with self._machine(fcntl.LOCK_SH), ExitStack() as stack:
            for name in (name for device in devices for name in hardware_names(device)):
                stack.enter_context(self._hold(f"gpu-{name}", fcntl.LOCK_EX))
            yield

    def for_benchmarks(self) -> AbstractContextManager[None]:
        return self._machine(fcntl.LOCK_EX)

    @contextmanager
    def _machine(self, mode: int) -> Iterator[None]:
        """Whoever waits holds the turnstile, so that a busy run cannot keep overtaking it."""
        with ExitStack() as stack:
            with self._turn, self._hold("turnstile", fcntl.LOCK_EX):
                stack.enter_context(self._hold("machine", mode))
            yield

    @contextmanager
    def _hold(self, name: str, mode: int) -> Iterator[None]:
        descriptor = self._open(name)
        try:
            if not _try_lock(descriptor, mode):
                self._waiting(f"waiting for another run to release {self._folder / name}")
                while not _try_lock(descriptor, mode):
                    self._stop.check()
                    time.sleep(_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)

    def _open(self, name: str) -> int:
        """Open a lock file so that any user's run can too."""
        path = self._folder / name
        try:
            with suppress(FileExistsError):
                self._folder.mkdir(parents=True)
                self._folder.chmod(0o1777)
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                path.chmod(0o644)
            return os.open(path, os.O_RDONLY)
        except OSError as error:
            raise InputError(
                f"cannot use the lock {path}: {error.strerror}; set {FOLDER_VARIABLE} to a folder "
                "that every run on this machine can write"
            ) from None


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
