"""File locks that keep this run's workers, and other runs', out of each other's way."""

import fcntl
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from gpuconform.errors import GpuconformError, InputError
from gpuconform.process.child import Stop
from gpuconform.report.identity import hardware_names
from gpuconform.report.model import DeviceInfo

FOLDER_VARIABLE = "GPUCONFORM_LOCK_DIR"
# Not TMPDIR, which CI jobs on one machine do not share.
_DEFAULT_FOLDER = "/tmp/gpuconform-locks"
_POLL_SECONDS = 0.05
SUSPENDED_SECONDS = 30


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
                self._wait(descriptor, mode, self._folder / name)
            yield
        finally:
            os.close(descriptor)

    def _wait(self, descriptor: int, mode: int, path: Path) -> None:
        """Wait as long as the holder works. One that is suspended would never let go."""
        self._waiting(f"waiting for another run to release {path}{_named(_holders(descriptor))}")
        working = time.monotonic()
        while not _try_lock(descriptor, mode):
            self._stop.check()
            time.sleep(_POLL_SECONDS)
            if not (suspended := list(filter(_is_suspended, _holders(descriptor)))):
                working = time.monotonic()
            elif time.monotonic() - working > SUSPENDED_SECONDS:
                raise GpuconformError(
                    f"a suspended run holds {path}{_named(suspended)}: resume it with "
                    f"`kill -CONT {suspended[0].pid}`, or end it"
                )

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


def _holders(descriptor: int) -> list[psutil.Process]:
    """Return those that this container can see."""
    file, found = os.fstat(descriptor), []
    place = f"{os.major(file.st_dev):02x}:{os.minor(file.st_dev):02x}:{file.st_ino}"
    with suppress(OSError):
        for pid in re.findall(rf" ([1-9]\d*) {place} ", Path("/proc/locks").read_text()):
            with suppress(psutil.Error):
                found.append(psutil.Process(int(pid)))
    return found


def _is_suspended(process: psutil.Process) -> bool:
    try:
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def _named(holders: list[psutil.Process]) -> str:
    names = []
    for process in holders:
        with suppress(psutil.Error):
            names.append(f"process {process.pid} of {process.username()}")
    return f" ({', '.join(names)})" if names else ""


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
