"""The real backend over the stand-in. Each scenario runs, and asserts, in a child process."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from gpuconform.backends import CuStatus, DriverError, ToolchainError
from gpuconform.backends.cuda import cupy_launch, nvrtc, ptx_version
from gpuconform.device import Dim3, Launch
from gpuconform.errors import InputError
from gpuconform.kernel import LocalMemory
from gpuconform.loader import Format, MultiKernelLoaderSpec, Source, SpecError, compress_ptx

SOURCE = Source("""
struct Pair { short low; double high; };
KERNEL void store(uint *out, uint value) { *out = value; }
KERNEL void echo(double *out, char a, double b, ushort c, Pair d, float4 e, int *null)
{
    double values[] = {double(a), b, double(c), double(d.low), d.high, e.w, double(!null)};
    for (int i = 0; i < 7; i++) out[i] = values[i];
}
KERNEL void share(uint *out, LOCAL_PARAM(uchar, a), LOCAL_PARAM(uint4, b), uint last)
{
    LOCAL_BIND(uchar, a); LOCAL_BIND(uint4, b); SHARED uint fixed[8];
    fixed[last % 8] = 1; b[last] = make_uint4(2, 2, 2, 2); a[2] = 3;
    BARRIER();
    out[0] = fixed[out[0] % 8]; out[1] = b[out[1]].x; out[2] = a[2]; out[3] = b_offset;
}
""")


def stored_by(kernel):
    out = kernel.device.allocate(4)
    kernel.launch_over(1, out, np.uint32(0xC0FFEE))
    return out.read(np.uint32)[0]


def status_of(action, *arguments):
    with pytest.raises(DriverError) as caught:
        action(*arguments)
    return caught.value


def every_slot(driver):
    device = driver.open_device(0)
    ptx, cubin = device.ptx_for(SOURCE), nvrtc.to_cubin(SOURCE, device.capability)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx)
        Path(folder, "k.cubin").write_bytes(cubin)
        programs = [
            (MultiKernelLoaderSpec.add_cuda_ptx_in_memory, ptx),
            (MultiKernelLoaderSpec.add_cuda_compressed_ptx_in_memory, compress_ptx(ptx)),
            (MultiKernelLoaderSpec.add_cuda_ptx_on_disk, Path(folder, "k.ptx")),
            (MultiKernelLoaderSpec.add_cuda_cubin_on_disk, Path(folder, "k.cubin")),
            (MultiKernelLoaderSpec.add_cuda_cubin_in_memory, cubin),
            (
                MultiKernelLoaderSpec.add_cuda_cubin_in_memory,
                device.build(Format.PTX, ptx.encode()).binary(),
            ),
        ]
        for add, program in programs:
            kernel = device.load(add(MultiKernelLoaderSpec("store", 2), program))
            assert stored_by(kernel) == 0xC0FFEE
            assert kernel.registers > 0
            with pytest.raises(InputError):
                kernel.set_argument(1, bytes(8))


def bad_programs(driver):
    device = driver.open_device(0)
    ptx = device.ptx_for(SOURCE)
    error = status_of(device.build, Format.PTX, ptx.replace("ret;", "nonsense;").encode())
    assert error.status == CuStatus.INVALID_PTX
    assert "nonsense" in error.log
    assert status_of(device.kernel, SOURCE, "absent").status == CuStatus.NOT_FOUND
    foreign = nvrtc.to_cubin(SOURCE, (8, 0))
    assert status_of(device.build, Format.CUBIN, foreign).status == CuStatus.NO_BINARY_FOR_GPU
    with pytest.raises(SpecError, match="truncated"):
        device.build(Format.CUBIN, foreign[:-1])
    spec = MultiKernelLoaderSpec("store").add_cuda_cubin_in_memory(foreign)
    fallen_back = device.load(spec.add_cuda_ptx_in_memory(ptx))
    assert "NO_BINARY_FOR_GPU" in fallen_back.origin
    assert stored_by(fallen_back) == 0xC0FFEE


def packing(driver):
    device = driver.open_device(0)
    pair = np.array((-3, 0.25), np.dtype([("low", "i2"), ("high", "f8")], align=True))
    out = device.allocate(56)
    scalars = np.int8(-7), np.float64(1e300), np.uint16(65535)
    vector = np.arange(4, dtype=np.float32)
    device.kernel(SOURCE, "echo").launch_over(1, out, *scalars, pair, vector, None)
    assert list(out.read(np.float64)) == [-7, 1e300, 65535, -3, 0.25, 3, 1]


def shared_memory(driver):
    device = driver.open_device(0)
    kernel = device.kernel(SOURCE, "share")
    assert kernel.static_shared_bytes == 32
    for count in (1, 6000, 2):
        out = device.upload(np.full(4, count - 1, np.uint32))
        kernel.launch_over(1, out, LocalMemory(3), LocalMemory(16 * count), np.uint32(count - 1))
        assert list(out.read(np.uint32)) == [1, 2, 3, 16]
    too_much = out, LocalMemory(3), LocalMemory(2**18), np.uint32(0)
    assert status_of(kernel.launch_over, 1, *too_much).status == CuStatus.INVALID_VALUE
    kernel.reserve_shared(2**17)
    kernel.set_argument(2, LocalMemory(16))
    assert kernel.parameters().shared_bytes == 2**17


def bad_arguments(driver):
    device = driver.open_device(0)
    kernel = device.load(device.spec_for(SOURCE, "store"))
    whole = device.allocate(512)
    view = whole.view(256, 4)
    kernel.set_argument(0, view)
    with pytest.raises(InputError):
        kernel.parameters()
    for arguments in [(view,), (view, np.uint64(1)), (view, view), (view, 1)]:
        with pytest.raises(InputError):
            kernel.launch_over(1, *arguments)
    kernel.launch_over(1, view, np.uint32(1))
    whole.release()
    with pytest.raises(InputError, match="released"):
        kernel.parameters()


def memory(driver):
    device = driver.open_device(0)
    free = device.free_memory()
    buffer = device.upload(np.zeros(512, np.uint8))
    buffer.fill(b"ab", 2, 4)
    buffer.view(256, 8).copy_from(buffer, 8)
    assert (
        ThreadPoolExecutor().submit(buffer.read, np.uint8, 8, 256).result().tobytes()
        == b"\0\0abab\0\0"
    )
    for pattern, offset in [(b"abc", 0), (b"abcd", 2)]:
        with pytest.raises(InputError):
            buffer.fill(pattern, offset, 12)
    assert device.time(lambda: device.upload(np.zeros(2**20))) > 0
    assert status_of(device.allocate, free + 1).out_of_memory
    buffer.release()
    buffer.release()
    assert device.free_memory() == free


def fault(driver):
    device = driver.open_device(0)
    device.kernel(SOURCE, "store").launch_over(1, None, np.uint32(1))
    assert status_of(device.synchronize).status == CuStatus.ILLEGAL_ADDRESS
    assert status_of(device.allocate, 4).sticky


def runtime_that_cannot_start(driver):
    del sys.modules["cupy"]
    device, shape = driver.open_device(0), Launch(Dim3(1), Dim3(1))
    arguments = device.allocate(4), np.uint32(1)
    error = status_of(cupy_launch.launch, device, SOURCE, "store", shape, *arguments)
    assert "cudaErrorCallRequiresNewerDriver" in error.log


def ptx_header(driver):
    device = driver.open_device(0)
    return ptx_version.declared(device.ptx_for(SOURCE)), nvrtc.target_for(device.capability)


def refused_version(driver):
    with pytest.raises(ToolchainError, match="too new"):
        driver.open_device(0).kernel(SOURCE, "store")


@pytest.mark.parametrize("version", [12020, 13000])
def test_every_slot_loads_and_runs(over_standin, version):
    """A driver for CUDA 12.2 reads no newer PTX than 8.2, and cannot be asked for parameters."""
    over_standin(every_slot, api_version=version)


@pytest.mark.parametrize(
    "scenario", [bad_programs, packing, shared_memory, bad_arguments, memory, fault]
)
def test_scenario(over_standin, scenario):
    over_standin(scenario, free_noise_mib=0)


def test_cupy_keeps_the_runtimes_error(over_standin):
    over_standin(runtime_that_cannot_start)


def test_ptx_suits_an_older_driver_and_a_newer_gpu(over_standin):
    header = over_standin(ptx_header, api_version=12080, architecture=150)
    assert header == ((8, 7), nvrtc.capabilities()[-1])


def test_refusal_of_our_ptx_version_is_the_toolchains_fault(over_standin):
    over_standin(refused_version, newest_ptx=70)
