import sys
from contextlib import nullcontext
from subprocess import PIPE, Popen

import pytest

from gpuconform.errors import GpuconformError
from gpuconform.process.child import InterruptedRunError, Stop
from gpuconform.report.model import DeviceInfo
from gpuconform.runner.locks import FOLDER_VARIABLE, Locks


def gpu(backend, uuid, pci_address):
    names = {"id": "x", "name": "GPU", "model": "GPU", "driver_version": "1", "family": "nvidia"}
    return DeviceInfo(**names, backend=backend, kind="gpu", uuid=uuid, pci_address=pci_address)


FIRST = gpu("cuda", "aa", "0000:01:00.0")


@pytest.fixture
def locks(tmp_path, monkeypatch):
    """Locks that give up, where they would have waited."""
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "locks"))
    stop = Stop()
    return Locks(stop, waiting=stop.request)


@pytest.mark.parametrize(
    ("other", "waits"),
    [
        pytest.param(gpu("cuda", "bb", "0000:02:00.0"), False, id="another GPU"),
        pytest.param(gpu("opencl", None, "0000:01:00.0"), True, id="other API, by address"),
        pytest.param(gpu("opencl", "aa", None), True, id="other API, by UUID"),
        pytest.param(gpu("cuda", "cc", "0000:01:00.0"), True, id="another slice"),
    ],
)
def test_only_one_worker_holds_a_physical_gpu(locks, other, waits):
    expectation = pytest.raises(InterruptedRunError, match="waiting") if waits else nullcontext()
    with locks.for_checks(FIRST), expectation, locks.for_checks(other):
        assert not waits


def test_a_benchmark_waits_for_every_check(locks):
    with locks.for_checks(FIRST), pytest.raises(InterruptedRunError), locks.for_benchmarks():
        pytest.fail("a benchmark ran beside a check")


def test_a_suspended_holder_is_named_and_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr("gpuconform.runner.locks.SUSPENDED_SECONDS", 0.2)
    code = "import fcntl, os; fcntl.flock(os.open('machine', 0), fcntl.LOCK_EX);"
    code += "print(flush=True); os.kill(os.getpid(), 19)"
    waiting = Locks(Stop(), print)
    with Popen([sys.executable, "-c", code], cwd=tmp_path, stdout=PIPE) as holder:
        try:
            holder.stdout.readline()
            with pytest.raises(GpuconformError, match=f"CONT {holder.pid}"), waiting.for_checks():
                pytest.fail("it took a lock that was held")
        finally:
            holder.kill()
