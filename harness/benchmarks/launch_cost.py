"""Compare the CPU time of ``launch_over`` with that of pyopencl's own call, on the first device."""

import time
from collections.abc import Callable
from itertools import cycle

import numpy as np
import pyopencl as cl

from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.driver import open_device
from gpuconform.loader import Source

AXPY = """
__kernel void axpy(__global float *y, __global const float *x, float a, uint n) {
    uint i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}
"""
LAUNCHES, TURNS = 200, 40


def main() -> None:
    device = open_device(0)
    assert isinstance(device, OpenCLDevice)
    y, x = (device.allocate(16) for _ in range(2))
    ours, a, n = device.kernel(Source(AXPY), "axpy"), np.float32(0), np.uint32(4)
    theirs = cl.Program(device.context, AXPY).build().axpy
    theirs.set_scalar_arg_dtypes([None, None, np.float32, np.uint32])  # Its fastest way.
    queue, handles = device.queue.handle, (y.handle, x.handle)
    others = cycle(np.zeros(2, np.float32))
    calls: dict[str, Callable[[], object]] = {
        "pyopencl": lambda: theirs(queue, (4,), (4,), *handles, a, n),
        "launch_over": lambda: ours.launch_over(4, y, x, a, n),
        "launch_over, with a new scalar": lambda: ours.launch_over(4, y, x, next(others), n),
    }
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(TURNS):
        for name, call in calls.items():
            started = time.thread_time()
            for _ in range(LAUNCHES):
                call()
            seconds[name].append((time.thread_time() - started) / LAUNCHES)
            device.synchronize()
    print("| Call | µs of the calling thread | × pyopencl |\n|---|---|---|")
    typical = {name: np.median(own) for name, own in seconds.items()}
    for name, own in typical.items():
        print(f"| {name} | {own * 1e6:.1f} | {own / typical['pyopencl']:.2f} |")


if __name__ == "__main__":
    main()
