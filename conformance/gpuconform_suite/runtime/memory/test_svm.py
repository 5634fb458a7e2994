"""Shared virtual memory: one address means the same bytes to the host and to a kernel."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_uint, c_void_p
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from gpuconform.backends.opencl import constants as cl
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_equal,
    assert_exact,
    clause,
    made_of,
    skip_for,
)
from gpuconform.loader import Source
from gpuconform_suite.shared.opencl import api_of
from gpuconform_suite.shared.opencl_work import (
    AFFINE,
    COUNT,
    Callback,
    complete,
    shared_program,
    user_event,
)

LIST = Source.from_fixture("runtime/shared_memory.ocl")
GRAINS = {
    "coarse": cl.DEVICE_SVM_COARSE_GRAIN_BUFFER,
    "fine": cl.DEVICE_SVM_FINE_GRAIN_BUFFER,
    "system": cl.DEVICE_SVM_FINE_GRAIN_SYSTEM,
}
WORDS = np.arange(256, dtype=np.uint32)

pytestmark = [clause("OpenCL API, Shared Virtual Memory"), made_of(AFFINE, LIST)]


class Shared:
    """Shared memory that starts as ``WORDS``. Use it in a ``with`` block, which frees it."""

    def __init__(self, device: OpenCLDevice, grain: str = "coarse", alignment: int = 0) -> None:
        self.api, self.grain = api_of(device, (2, 0)), grain
        if not self.api.limit(cl.DEVICE_SVM_CAPABILITIES) & GRAINS[grain]:
            skip_for(f"{grain}-grained shared virtual memory")
        self._own = WORDS.copy()
        self.address: int = self._own.ctypes.data
        if grain != "system":
            flags = cl.MEM_READ_WRITE | cl.MEM_SVM_FINE_GRAIN_BUFFER * (grain == "fine")
            asked = flags, WORDS.nbytes, alignment
            self.address = self.api.result("clSVMAlloc", self.api.context, *asked)
            assert_equal(bool(self.address), True, "clSVMAlloc gives memory")
        with self.on_host() as words:
            words[:] = WORDS

    def __enter__(self) -> "Shared":
        return self

    def __exit__(self, *exception: object) -> None:
        self.api.clFinish(self.api.queue)
        if self.grain != "system":
            self.api.result("clSVMFree", self.api.context, self.address)

    @contextmanager
    def on_host(self) -> Iterator[NDArray[Any]]:
        if self.grain == "coarse":
            access = cl.MAP_READ | cl.MAP_WRITE
            self.api.run("clEnqueueSVMMap", True, access, self.address, WORDS.nbytes)
        yield np.ctypeslib.as_array((c_uint * WORDS.size).from_address(self.address))
        if self.grain == "coarse":
            self.api.run("clEnqueueSVMUnmap", self.address)

    def read(self) -> NDArray[Any]:
        with self.on_host() as words:
            return words.copy()


@pytest.mark.parametrize("grain", GRAINS)
def test_svm_kernel_works_within_an_allocation(opencl: OpenCLDevice, grain: str) -> None:
    with Shared(opencl, grain) as shared:
        kernel, wanted = shared.api.kernel(shared_program(shared.api), "affine"), WORDS.copy()
        for start in (0, 37):
            shared.api.execute(kernel, COUNT, shared.address + 4 * start, np.uint32(7))
            wanted[start : start + COUNT] = 3 * wanted[start : start + COUNT] + 7
        assert_exact(shared.read(), wanted, "the memory")


@STANDARD
@pytest.mark.parametrize("grain", GRAINS)
def test_svm_pointers_lead_between_allocations(opencl: OpenCLDevice, grain: str) -> None:
    with Shared(opencl, grain) as even, Shared(opencl, grain) as odd:
        api, size = even.api, 2 * np.uintp().nbytes
        addresses = [(even, odd)[at % 2].address + at // 2 * size for at in range(20)]
        nodes = np.array([[*addresses[1:], 0], range(20)], np.uintp).T
        for first, shared in enumerate((even, odd)):
            with shared.on_host() as words:
                words.view(np.uintp)[:20] = nodes[first::2].ravel()
        kernel = opencl.kernel(opencl.in_newer_language(LIST) or LIST, "accumulate")
        indirect = np.array([odd.address], np.uintp)
        if grain != "system":
            hint = cl.KERNEL_EXEC_INFO_SVM_PTRS, indirect.nbytes, indirect
            api.clSetKernelExecInfo(kernel, *hint)
        api.execute(kernel, 1, even.address)
        values = np.stack([each.read().view(np.uintp)[1:20:2] for each in (even, odd)], axis=1)
        assert_exact(values.ravel(), np.arange(20).cumsum(), "the sums along the list")


def test_svm_is_copied(opencl: OpenCLDevice) -> None:
    with Shared(opencl) as first, Shared(opencl) as second:
        sent, back = ~WORDS, np.zeros_like(WORDS)
        first.api.run("clEnqueueSVMMemcpy", False, first.address + 3, sent, 101)
        first.api.run("clEnqueueSVMMemcpy", False, second.address + 50, first.address + 3, 101)
        first.api.run("clEnqueueSVMMemcpy", True, back, second.address, WORDS.nbytes)
        wanted = WORDS.copy()
        wanted.view(np.uint8)[50:151] = sent.view(np.uint8)[:101]
        assert_exact(back, wanted, "the memory, after three copies")


def test_svm_is_filled(opencl: OpenCLDevice) -> None:
    for size in (1, 2, 4, 8, 16, 32, 64, 128):
        with Shared(opencl, alignment=128) as shared:
            assert_equal(shared.address % 128, 0, "the address, modulo its alignment")
            pattern, wanted = np.arange(100, 100 + size, dtype=np.uint8), WORDS.copy()
            shared.api.run("clEnqueueSVMMemFill", shared.address + size, pattern, size, 5 * size)
            wanted.view(np.uint8)[size : 6 * size] = np.tile(pattern, 5)
            assert_exact(shared.read(), wanted, f"the memory, after a pattern of {size} bytes")


def test_svm_keeps_its_contents_through_migration(opencl: OpenCLDevice) -> None:
    api = api_of(opencl, (2, 1))
    with Shared(opencl) as shared:
        for flags in (0, cl.MIGRATE_MEM_OBJECT_HOST):
            api.run("clEnqueueSVMMigrateMem", 1, [shared.address], (WORDS.nbytes,), flags)
            assert_exact(shared.read(), WORDS, "the memory")


def test_svm_backs_a_buffer(opencl: OpenCLDevice) -> None:
    with Shared(opencl) as shared:
        api, backing = shared.api, (cl.MEM_USE_HOST_PTR, WORDS.nbytes, shared.address)
        buffer = api.create("clCreateBuffer", api.context, *backing)
        contents = api.read(buffer, np.uint32, WORDS.size)
        uses = api.number("clGetMemObjectInfo", buffer, cl.MEM_USES_SVM_POINTER)
        buffer.release()
        assert_exact(contents, WORDS, "the buffer")
        assert_equal(uses, 1, "CL_MEM_USES_SVM_POINTER")


def test_svm_is_freed_by_a_command(opencl: OpenCLDevice) -> None:
    def look(_: int, count: int, pointers: Any, data: int) -> tuple[list[int], int]:
        return pointers[:count], data

    with Shared(opencl) as first, Shared(opencl) as second:
        callback = Callback(c_void_p, c_uint, ctypes.POINTER(c_void_p), c_void_p, look=look)
        addresses = [first.address, second.address]
        api, pointers = first.api, (c_void_p * 2)(*addresses)
        start = user_event(api)
        freed = api.enqueue("clEnqueueSVMFree", 2, pointers, callback, 1234, after=[start])
        pointers[:] = [None, None]  # The list may be reused as soon as the call has returned.
        complete(api, start)
        api.wait(freed)
        given = callback.next("the function that frees")
        assert_equal(given[1], 1234, "the data that it is given")
        assert_equal(given[0] == addresses, True, "whether it is given the pointers")
