"""``pyopencl.array`` under NumPy's names, as far as it has the operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl.array as arrays
from pyopencl import clmath

from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.optional import require_module


@contextmanager
def session(device: OpenCLDevice, parts: Sequence[str]) -> Iterator[Any]:
    if "reduce" in parts:
        require_module("mako", "Mako")  # pyopencl writes reductions and scans from templates.
    queue = device.queue.handle
    same = ("cumsum", "dot", "max", "maximum", "min", "sum", "take")
    with driver_errors():
        yield SimpleNamespace(
            asarray=partial(arrays.to_device, queue),
            asnumpy=arrays.Array.get,
            sqrt=clmath.sqrt,
            sort=_sort,
            random=SimpleNamespace(RandomState=partial(_RandomState, queue)),
            **{name: getattr(arrays, name) for name in same},
        )


def _sort(keys: Any) -> Any:
    """Sort 32-bit unsigned integers."""
    from pyopencl.algorithm import RadixSort

    sorter = RadixSort(keys.context, "uint *keys", key_expr="keys[i]", sort_arg_names=["keys"])
    (result,), _event = sorter(keys, queue=keys.queue)
    return result


class _RandomState:
    def __init__(self, queue: Any, seed: int) -> None:
        from pyopencl.clrandom import PhiloxGenerator

        self._queue = queue
        self._generator = PhiloxGenerator(queue.context, seed=seed)

    def random_sample(self, count: int) -> Any:
        return self._generator.uniform(self._queue, (count,), np.float32)
