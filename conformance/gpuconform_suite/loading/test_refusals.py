"""A program that cannot be loaded is refused, and the device carries on."""

from gpuconform.backends import ClStatus, CuStatus, KernelDevice
from gpuconform.checks import (
    CudaDevice,
    OpenCLDevice,
    clause,
    invalid_input,
    made_of,
    refused_with,
    skip_for,
)
from gpuconform.loader import Format, MultiKernelLoaderSpec
from gpuconform_fixtures import KERNELS, kernel_text
from gpuconform_suite.loading.programs import NAME, assert_scrambles, binary, scramble

pytestmark = made_of(scramble(), KERNELS / "loading/broken.ocl")

BINARIES = clause("OpenCL API, clCreateProgramWithBinary")
# A driver may look into a binary only when it builds it, and clBuildProgram lists both errors.
BAD_BINARY = ClStatus.INVALID_BINARY, ClStatus.BUILD_PROGRAM_FAILURE
BAD_IMAGE = CuStatus.NO_BINARY_FOR_GPU, CuStatus.INVALID_IMAGE, CuStatus.INVALID_SOURCE


@clause("OpenCL API, clCreateKernel", cuda="CUDA Driver API, cuModuleGetFunction")
def test_missing_symbol_is_refused(device: KernelDevice) -> None:
    kernel = device.kernel(scramble(), NAME)
    for name in (NAME[:-1], f"{NAME}2", NAME.upper()):
        with refused_with(*device.backend.refusals.unknown_kernel):
            device.load(device.spec_for(scramble(), name))
    assert_scrambles(kernel)


@clause("OpenCL API, clBuildProgram")
def test_bad_source_is_refused(opencl: OpenCLDevice) -> None:
    with refused_with(ClStatus.BUILD_PROGRAM_FAILURE):
        opencl.build(Format.OPENCL_TEXT, kernel_text("loading/broken.ocl").encode())
    assert_scrambles(opencl.kernel(scramble(), NAME))


@clause("OpenCL API, clCreateKernel")
@invalid_input()
def test_kernel_of_unbuilt_program_is_refused(opencl: OpenCLDevice) -> None:
    from gpuconform.backends.opencl.kernel import create_kernel
    from gpuconform.backends.opencl.program import create_program

    program = create_program(opencl, Format.OPENCL_TEXT, scramble().full_text.encode())
    with refused_with(ClStatus.INVALID_PROGRAM_EXECUTABLE):
        create_kernel(program, NAME)


@clause("CUDA Driver API, cuModuleLoadDataEx")
def test_bad_ptx_is_refused(cuda: CudaDevice) -> None:
    ptx = cuda.ptx_for(scramble()).replace("ret;", "no_such_instruction;")
    with refused_with(CuStatus.INVALID_PTX):
        cuda.build(Format.PTX, ptx.encode()).kernel(NAME)
    assert_scrambles(cuda.kernel(scramble(), NAME))


@clause("CUDA Programming Guide, Binary Compatibility")
def test_foreign_cubin_is_refused_and_ptx_takes_over(cuda: CudaDevice) -> None:
    from gpuconform.backends.cuda import nvrtc

    others = [target for target in nvrtc.capabilities() if target[0] != cuda.capability[0]]
    if not others:
        skip_for("a compiler for another architecture")
    cubin = nvrtc.to_cubin(scramble(1), others[0])
    with refused_with(*BAD_IMAGE):
        cuda.build(Format.CUBIN, cubin).kernel(NAME)
    spec = MultiKernelLoaderSpec(NAME).add_cuda_cubin_in_memory(cubin)
    assert_scrambles(cuda.load(spec.add_cuda_ptx_in_memory(cuda.ptx_for(scramble()))))


@BINARIES
@invalid_input()
def test_foreign_binary_is_refused(opencl: OpenCLDevice) -> None:
    with refused_with(*BAD_BINARY):
        opencl.build(Format.OPENCL_BINARY, b"no driver made this\n" * 64).kernel(NAME)


@BINARIES
@invalid_input()
def test_truncated_binary_is_refused(opencl: OpenCLDevice) -> None:
    """A driver that reads past the end may survive one cut by luck, so there are several."""
    whole = binary(opencl)
    for parts in range(16, 8, -1):
        with refused_with(*BAD_BINARY):
            opencl.build(Format.OPENCL_BINARY, whole[: len(whole) * parts // 32]).kernel(NAME)
