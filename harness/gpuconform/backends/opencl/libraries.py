"""The kernels of other OpenCL libraries, as functions of NumPy arrays."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_size_t, c_void_p
from ctypes.util import find_library
from importlib import import_module
from typing import Any

import numpy as np
import pyopencl.array as arrays
from numpy.typing import NDArray
from pyopencl import _cl, algorithm, bitonic_sort, reduction, scan
from pyopencl.tools import dtype_to_ctype

from gpuconform.backends.opencl.device import OpenCLDevice
from gpuconform.backends.opencl.errors import driver_errors
from gpuconform.backends.optional import MissingLibraryError, require_module
from gpuconform.backends.status import DriverError
from gpuconform.target.statuses import ClStatus

Array = NDArray[Any]
_ROW_MAJOR, _AS_IT_IS = 101, 111
"""CBLAS's numbers for a layout and for no transposition."""


@contextmanager
def session(device: OpenCLDevice, *modules: str) -> Iterator["Libraries"]:
    """``modules`` names the optional libraries that are used."""
    for module in modules:
        if module != "clblast":
            require_module(module, module)
        elif not find_library(module):
            raise MissingLibraryError(module)
    with driver_errors():
        yield Libraries(device)


class Libraries:
    def __init__(self, device: OpenCLDevice) -> None:
        self._context, self._queue = device.context, device.queue.handle
        self._device = device.handle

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

    def clblast_product(self, left: Array, right: Array) -> Array:
        """Return ``left @ right`` by CLBlast's DOT, GEMV or GEMM."""
        shape = left.shape[:-1] + right.shape[1:]
        operands = [self._upload(x) for x in (left, right, np.zeros(shape or 1, left.dtype))]
        strides = (x.shape[1] if x.ndim == 2 else 1 for x in operands)
        a, b, c = (
            (c_void_p(x.data.int_ptr), c_size_t(0), c_size_t(stride))
            for x, stride in zip(operands, strides, strict=True)
        )
        real: Any = np.ctypeslib.as_ctypes_type(left.dtype)
        sizes, scaled = map(c_size_t, (*shape, len(right))), (real(1), *a, *b, real(0), *c)
        routine, arguments = (
            ("dot", (*sizes, *c[:2], *a, *b))
            if not shape
            else (
                "gemv" if len(shape) == 1 else "gemm",
                (_ROW_MAJOR, *[_AS_IT_IS] * len(shape), *sizes, *scaled),
            )
        )
        name = f"CLBlast{'S' if left.itemsize == 4 else 'D'}{routine}"
        queue = ctypes.byref(c_void_p(self._queue.int_ptr))
        if status := ctypes.CDLL(find_library("clblast"))[name](*arguments, queue, None):
            raise DriverError(name, status)
        return _read(operands[2]).reshape(shape)

    def tinygrad(self, function: Callable[..., Any], *operands: Array) -> Array:
        """Apply a function of tensors."""
        # Left alone, tinygrad would take the system's loader and its first device.
        os.environ["OPENCL_PATH"] = _cl.__file__
        runtime = import_module("tinygrad.runtime.ops_cl")
        runtime.CLDevice.device_ids = [ctypes.cast(self._device.int_ptr, runtime.cl.cl_device_id)]
        tensor = import_module("tinygrad").Tensor
        try:
            return np.asarray(function(*(tensor(x, device="CL") for x in operands)).numpy())
        except runtime.CompileError as error:
            raise DriverError("tinygrad", ClStatus.BUILD_PROGRAM_FAILURE, str(error)) from None
        except RuntimeError as error:
            if status := re.match(r"OpenCL Error (-\d+)", str(error)):
                raise DriverError("tinygrad", int(status[1])) from None
            raise

    def _upload(self, values: Array) -> Any:
        return arrays.to_device(self._queue, values)


def _read(array: Any) -> Array:
    return np.asarray(array.get())
