"""An allocation is its owner's alone, and holds what it was created with."""

import random

import pytest

from gpuconform.backends import Buffer, KernelDevice
from gpuconform.checks import OpenCLDevice, assert_equal, assert_exact, clause, pick
from gpuconform_suite.memory.patterns import addressed
from gpuconform_suite.memory.spans import edge_sizes

pytestmark = clause("OpenCL API, Creating Buffer Objects", cuda="CUDA Driver API, cuMemAlloc")


def test_live_buffers_do_not_overlap(device: KernelDevice) -> None:
    scatter, sizes = random.Random(0), edge_sizes(17)
    live: dict[int, Buffer] = {}
    for salt in range(pick(300, 2000, 10000)):
        live[salt] = device.upload(addressed(salt)(0, scatter.choice(sizes)))
        if scatter.random() < 0.45:
            live.pop(scatter.choice(list(live))).release()
    for salt, buffer in live.items():
        what = f"allocation {salt}, of {buffer.nbytes} bytes"
        assert_exact(buffer.read(), addressed(salt)(0, buffer.nbytes), what)


def test_sub_buffer_outlives_its_parent(opencl: OpenCLDevice) -> None:
    origin, data = opencl.view_alignment, addressed(6)(0, 65536)
    parent = opencl.upload(data)
    child = parent.view(origin, 4099)
    parent.release()
    successor = opencl.upload(~data)
    assert_exact(child.read(), data[origin:][:4099], "a sub-buffer of a released buffer")
    assert_exact(successor.read(), ~data, "the next buffer")


@pytest.mark.parametrize(
    "flags", ["READ_WRITE", "READ_ONLY", "WRITE_ONLY", "ALLOC_HOST_PTR", "HOST_READ_ONLY"]
)
def test_copy_host_ptr_takes_a_copy(opencl: OpenCLDevice, flags: str) -> None:
    runtime = opencl.runtime
    for nbytes in edge_sizes(pick(16, 20, 26)):
        host = addressed(7)(nbytes, nbytes)
        buffer = runtime.buffer_from(host, "COPY_HOST_PTR", flags)
        host[:] = ~host
        assert_exact(buffer.read(), ~host, f"a buffer created from {nbytes} bytes")


@clause("OpenCL API, Mapping Buffer Objects")
def test_use_host_ptr_maps_onto_the_host_memory(opencl: OpenCLDevice) -> None:
    runtime = opencl.runtime
    with runtime.blocking_stream() as stream:
        for nbytes in edge_sizes(pick(12, 20, 24)):
            data, offset = addressed(8)(0, nbytes), nbytes // 3
            host = ~data
            buffer = runtime.buffer_from(host, "USE_HOST_PTR")
            assert_exact(buffer.read(), ~data, f"a buffer that uses {nbytes} host bytes")
            stream.copy(buffer, opencl.upload(data), nbytes)
            view = stream.map(buffer, "READ", offset, nbytes - offset)
            distance, mapped = view.ctypes.data - host.ctypes.data, host[offset:].copy()
            stream.unmap(view)
            stream.finish()
            assert_equal(distance, offset, "the mapped address, less the host pointer")
            assert_exact(mapped, data[offset:], f"the mapped part of {nbytes} host bytes")


@clause("OpenCL API, Migrating Memory Objects")
def test_migration_keeps_the_contents(opencl: OpenCLDevice) -> None:
    data = addressed(9)(0, 70001)
    buffer = opencl.upload(data)
    with opencl.runtime.stream() as stream:
        for to_host in (True, False):
            stream.migrate(buffer, to_host)
            stream.finish()
            assert_exact(buffer.read(), data, "a migrated buffer")
