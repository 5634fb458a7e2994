"""The held stream and the bare calls, over the stand-in."""

import time

import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.backends.timing import timing_of
from gpuconform.device import Dim3, Launch
from gpuconform.loader import Source


def timed_calls(driver):
    device = driver.open_device(0)
    timing, total = timing_of(device), device.allocate(4)
    kernel = device.kernel(Source("KERNEL void count(uint *total) { *total += 1; }"), "count")
    kernel.set_arguments(total)
    launch = timing.launch(kernel, Launch(Dim3(1), Dim3(1)))
    host = np.array([40], np.uint32).view(np.uint8)
    timing.make(timing.upload(total, host))
    seconds = timing.held(lambda: (launch(), time.sleep(1), launch()), 3)
    timing.make(timing.download(total, host))
    with pytest.raises(DriverError, match="cuLaunchKernel"):
        timing.make([timing.wait(), timing.launch(kernel, Launch(Dim3(1), Dim3(4096)))])
    return int(host.view(np.uint32)[0]), seconds


def test_work_is_done_and_timed_without_the_hosts_pause(over_standin):
    total, seconds = over_standin(timed_calls)
    assert total == 42
    assert seconds < 1
