"""The kernels of other OpenCL libraries, as functions of NumPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
import pyopencl.array as arrays
from numpy.typing import NDArray
from pyopencl import algorithm, bitonic_sort, reduction, scan
from pyopencl.tools import dtype_to_ctype

from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.optional import require_module

Array = NDArray[Any]


@contextmanager
def session(device: OpenCLDevice, *modules: str) -> Iterator["Libraries"]:
    """``modules`` names the optional libraries that are used."""
    for module in modules:
        require_module(module, module)
    with driver_errors():
        yield Libraries(device)


class Libraries:
    def __init__(self, device: OpenCLDevice) -> None:
        self._context, self._queue = device.context, device.queue.handle

    def bitonic_sort(self, keys: Array, axis: int) -> Array:
        result, _ = bitonic_sort.BitonicSort(self._context)(self._upload(keys), axis=axis)
        return _read(result)

    def radix_argsort(self, keys: Array, bits: int) -> Array:
        """Return the stable order of unsigned keys of so many bits."""
        parameters = f"{dtype_to_ctype(keys.dtype)} *keys, int *order"
        sorter = algorithm.RadixSort(self._context, parameters, "keys[i]", ["keys", "order"])
        order = self._upload(np.arange(len(keys), dtype=np.int32))
        (_, result), _ = sorter(self._upload(keys), order, key_bits=bits, queue=self._queue)
        return _read(result)

    def running_sums(self, values: Array, starts: Array | None = None) -> Array:
        """Sum from the beginning, or from the last place at which ``starts`` is not 0."""
        is_segmented = starts is not None
        kernel = scan.GenericScanKernel(
            self._context,
            values.dtype,
            arguments=f"{dtype_to_ctype(values.dtype)} *values" + ", uchar *starts" * is_segmented,
            input_expr="values[i]",
            scan_expr="across_seg_boundary ? b : a + b" if is_segmented else "a + b",
            neutral="0",
            is_segment_start_expr="starts[i]" if is_segmented else None,
            output_statement="values[i] = item;",
        )
        given = [self._upload(each) for each in (values, starts) if each is not None]
        kernel(*given, queue=self._queue)
        return _read(given[0])

    def without_repeats(self, values: Array) -> Array:
        kept, count, _ = algorithm.unique(self._upload(values))
        return _read(kept)[: int(count.get())]

    def reduced(self, values: Array, expression: str) -> Array:
        """Combine all values by an expression in ``a`` and ``b``, to which 0 is neutral."""
        parameter = f"{dtype_to_ctype(values.dtype)} *values"
        kernel = reduction.ReductionKernel(
            self._context, values.dtype, "0", expression, "values[i]", parameter
        )
        return _read(kernel(self._upload(values)))

    def vkfft(self, values: Array) -> Array:
        """Transform along every axis."""
        data = self._upload(values)
        library = import_module("pyvkfft.opencl")
        library.VkFFTApp(values.shape, values.dtype, self._queue, inplace=True).fft(data)
        return _read(data)

    def loopy_product(self, left: Array, right: Array, tile: int) -> Array:
        """Multiply matrices through square tiles in local memory."""
        loopy = import_module("loopy")
        domain = "{[i, j, k]: 0 <= i < m and 0 <= j < n and 0 <= k < depth}"
        with loopy.CacheMode(False):
            kernel = loopy.make_kernel(
                domain, "c[i, j] = sum(k, a[i, k] * b[k, j])", lang_version=(2018, 2)
            )
            kernel = loopy.split_iname(kernel, "i", tile, outer_tag="g.1", inner_tag="l.1")
            kernel = loopy.split_iname(kernel, "j", tile, outer_tag="g.0", inner_tag="l.0")
            kernel = loopy.split_iname(kernel, "k", tile)
            for name, swept in (("a", "i_inner,k_inner"), ("b", "k_inner,j_inner")):
                around = "i_outer,j_outer,k_outer"
                kernel = loopy.add_prefetch(
                    kernel, name, swept, fetch_outer_inames=around, default_tag="l.auto"
                )
            executor = kernel.executor(self._context)
            _, (product,) = executor(self._queue, a=self._upload(left), b=self._upload(right))
        return _read(product)

    def _upload(self, values: Array) -> Any:
        return arrays.to_device(self._queue, values)


def _read(array: Any) -> Array:
    return np.asarray(array.get())
