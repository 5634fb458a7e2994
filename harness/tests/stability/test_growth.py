import ctypes
import time
from itertools import chain, repeat

import pytest

from gpuconform.checks import NonconformanceError
from gpuconform_suite.stability import growth
from gpuconform_suite.stability.growth import host_gauges, require_no_growth


@pytest.fixture(autouse=True)
def settle_quickly(monkeypatch):
    monkeypatch.setattr(growth, "_SETTLING_SECONDS", 0.002)


def watch(steps):
    """Watch a gauge that rises by each step in turn."""
    taken = []
    gauges = {"it": lambda: sum(taken)}
    require_no_growth(lambda: taken.append(next(steps)), gauges, window=10, allowance=24)


def test_a_steady_leak_fails_with_its_size():
    with pytest.raises(NonconformanceError, match="it grew by about 32 bytes a cycle"):
        watch(repeat(32))


def test_one_release_of_memory_does_not_hide_a_leak():
    with pytest.raises(NonconformanceError):
        watch(chain([0, -(10**6)], repeat(100)))


def test_a_pool_that_levels_off_passes():
    steps = chain(repeat(4096, 500), repeat(0, 100))
    watch(steps)
    assert next(steps) == 0


def test_memory_that_is_released_once_the_cycles_pause_is_no_leak(monkeypatch):
    backlog = []
    monkeypatch.setattr(growth, "_SETTLING_SECONDS", 5)
    monkeypatch.setattr(time, "sleep", lambda _: backlog.pop())
    gauges = {"it": lambda: sum(backlog)}
    require_no_growth(lambda: backlog.append(4096), gauges, window=10, allowance=24)
    assert backlog == [4096]


def test_the_smallest_block_that_malloc_leaks_is_seen():
    libc = ctypes.CDLL(None)
    require_no_growth(lambda: bytearray(5000), host_gauges(), window=128, allowance=24)
    with pytest.raises(NonconformanceError, match="heap"):
        require_no_growth(lambda: libc.malloc(1), host_gauges(), window=128, allowance=24)
