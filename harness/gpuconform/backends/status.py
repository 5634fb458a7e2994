"""Drivers' status codes, and the errors that carry them."""

from enum import IntEnum

from gpuconform.errors import GpuconformError
from gpuconform.kernel.status import ClStatus as ClStatus


class CuStatus(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    STUB_LIBRARY = 34
    DEVICE_UNAVAILABLE = 46
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_BINARY_FOR_GPU = 209
    ECC_UNCORRECTABLE = 214
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_PTX = 218
    JIT_COMPILER_NOT_FOUND = 221
    UNSUPPORTED_PTX_VERSION = 222
    CONTAINED = 226
    INVALID_SOURCE = 300
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    PEER_ACCESS_ALREADY_ENABLED = 704
    ASSERT = 710
    HARDWARE_STACK_ERROR = 714
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    INVALID_ADDRESS_SPACE = 717
    INVALID_PC = 718
    LAUNCH_FAILED = 719
    TENSOR_MEMORY_LEAK = 721
    NOT_PERMITTED = 800
    NOT_SUPPORTED = 801
    SYSTEM_NOT_READY = 802
    SYSTEM_DRIVER_MISMATCH = 803
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804
    MPS_CLIENT_TERMINATED = 810
    EXTERNAL_DEVICE = 911
    UNKNOWN = 999


_STICKY = frozenset(
    CuStatus(code)
    for code in (214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911)
)
_OUT_OF_MEMORY = (CuStatus.OUT_OF_MEMORY, ClStatus.MEM_OBJECT_ALLOCATION_FAILURE)


def status_name(status: int) -> str:
    """Name a status. OpenCL's are negative and CUDA's positive, so the sign tells the API."""
    codes, prefix = (ClStatus, "CL_") if status < 0 else (CuStatus, "CUDA_ERROR_")
    try:
        return prefix + codes(status).name
    except ValueError:
        return f"status {status}"


class DriverError(GpuconformError):
    """A driver call returned an error, which is kept as the driver gave it."""

    def __init__(self, call: str, status: int, log: str = "") -> None:
        self.call = call
        self.status = int(status)
        self.log = log
        super().__init__(f"{call} returned {status_name(status)} ({self.status})\n{log}".strip())

    @property
    def sticky(self) -> bool:
        """Whether every later call in this process will fail too."""
        return self.status in _STICKY

    @property
    def out_of_memory(self) -> bool:
        return self.status in _OUT_OF_MEMORY


class DriverUnavailableError(GpuconformError):
    """A driver, or the binding that reaches it, cannot be loaded."""


class ToolchainError(GpuconformError):
    """The host toolchain (NVRTC, cuBLAS) is missing or failed, which is no fault of the driver."""
