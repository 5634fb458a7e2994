"""A program that cannot be loaded is refused, and the device carries on."""

from typing import TYPE_CHECKING

from gpuconform.backends import ClStatus, CuStatus, KernelDevice
from gpuconform.checks import backends, clause, refused_with, skip_for
from gpuconform.loader import Format, MultiKernelLoaderSpec
from gpuconform_fixtures import kernel_text
from gpuconform_suite.loading.programs import NAME, assert_scrambles, binary, scramble

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.opencl.device import OpenCLDevice

BINARIES = clause("OpenCL API, clCreateProgramWithBinary")
# A driver may look into a binary only when it builds it, or find half of one empty.
BAD_BINARY = ClStatus.INVALID_BINARY, ClStatus.BUILD_PROGRAM_FAILURE, ClStatus.INVALID_KERNEL_NAME
BAD_IMAGE = CuStatus.NO_BINARY_FOR_GPU, CuStatus.INVALID_IMAGE, CuStatus.INVALID_SOURCE
NOT_FOUND = {"opencl": ClStatus.INVALID_KERNEL_NAME, "cuda": CuStatus.NOT_FOUND}


@clause("OpenCL API, clCreateKernel", cuda="CUDA Driver API, cuModuleGetFunction")
def test_missing_symbol_is_refused(device: KernelDevice) -> None:
    kernel = device.kernel(scramble(), NAME)
    for name in (NAME[:-1], f"{NAME}2", NAME.upper()):
        with refused_with(NOT_FOUND[device.identity.backend]):
            device.load(device.spec_for(scramble(), name))
    assert_scrambles(kernel)


@backends("opencl")
@clause("OpenCL API, clBuildProgram")
def test_bad_source_is_refused(device: KernelDevice) -> None:
    with refused_with(ClStatus.BUILD_PROGRAM_FAILURE):
        device.build(Format.OPENCL_TEXT, kernel_text("loading/broken.ocl").encode())
    assert_scrambles(device.kernel(scramble(), NAME))


@backends("opencl")
@clause("OpenCL API, clCreateKernel")
def test_kernel_of_unbuilt_program_is_refused(device: "OpenCLDevice") -> None:
    from gpuconform.backends.opencl.kernel import create_kernel
    from gpuconform.backends.opencl.program import create_program

    program = create_program(device, Format.OPENCL_TEXT, scramble().full_text.encode())
    with refused_with(ClStatus.INVALID_PROGRAM_EXECUTABLE):
        create_kernel(program, NAME)


@backends("cuda")
@clause("CUDA Driver API, cuModuleLoadDataEx")
def test_bad_ptx_is_refused(device: "CudaDevice") -> None:
    ptx = device.ptx_for(scramble()).replace("ret;", "no_such_instruction;")
    with refused_with(CuStatus.INVALID_PTX):
        device.build(Format.PTX, ptx.encode()).kernel(NAME)
    assert_scrambles(device.kernel(scramble(), NAME))


@backends("cuda")
@clause("CUDA Programming Guide, Binary Compatibility")
def test_foreign_cubin_is_refused_and_ptx_takes_over(device: "CudaDevice") -> None:
    from gpuconform.backends.cuda import nvrtc

    others = [target for target in nvrtc.capabilities() if target[0] != device.capability[0]]
    if not others:
        skip_for("a compiler for another architecture")
    cubin = nvrtc.to_cubin(scramble(1), others[0])
    with refused_with(*BAD_IMAGE):
        device.build(Format.CUBIN, cubin).kernel(NAME)
    spec = MultiKernelLoaderSpec(NAME).add_cuda_cubin_in_memory(cubin)
    assert_scrambles(device.load(spec.add_cuda_ptx_in_memory(device.ptx_for(scramble()))))


@backends("opencl")
@BINARIES
def test_foreign_binary_is_refused(device: KernelDevice) -> None:
    with refused_with(*BAD_BINARY):
        device.build(Format.OPENCL_BINARY, b"no driver made this\n" * 64).kernel(NAME)


@backends("opencl")
@BINARIES
def test_truncated_binary_is_refused(device: KernelDevice) -> None:
    """A driver that reads past the end may survive one cut by luck, so there are several."""
    whole = binary(device)
    for parts in range(16, 8, -1):
        with refused_with(*BAD_BINARY):
            device.build(Format.OPENCL_BINARY, whole[: len(whole) * parts // 32]).kernel(NAME)
