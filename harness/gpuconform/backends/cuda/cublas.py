"""cuBLAS's GEMM, called directly so that no binding changes its math mode or layouts."""

import ctypes
from ctypes import c_int, c_longlong, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple

from gpuconform.backends.status import DriverError, ToolchainError

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice

# cudaDataType_t and cublasComputeType_t, by rocBLAS's names.
_DATA_TYPES = {
    "f32_r": 0,
    "f64_r": 1,
    "f16_r": 2,
    "i8_r": 3,
    "f32_c": 4,
    "f64_c": 5,
    "i32_r": 10,
    "bf16_r": 14,
}
_COMPUTE_TYPES = {"f16_r": 64, "f32_r": 68, "f32_c": 68, "f64_r": 70, "f64_c": 70, "i32_r": 72}
_OPERATIONS = {"N": 0, "T": 1, "C": 2}
_DEFAULT_ALGORITHM = -1
# Default math, so no TF32; and a split sum is kept in the compute type, not the output's.
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
_STATUSES = {
    1: "NOT_INITIALIZED",
    3: "ALLOC_FAILED",
    7: "INVALID_VALUE",
    8: "ARCH_MISMATCH",
    11: "MAPPING_ERROR",
    13: "EXECUTION_FAILED",
    14: "INTERNAL_ERROR",
    15: "NOT_SUPPORTED",
}


class CublasUnavailableError(ToolchainError):
    """cuBLAS is not installed, or does not support a problem on this GPU."""


_REFUSALS = {7: ToolchainError, 8: CublasUnavailableError, 15: CublasUnavailableError}


class CublasError(DriverError):
    """cuBLAS failed on the device. Its statuses are not the driver's, so they go in the text."""

    _UNKNOWN = 999

    def __init__(self, call: str, text: str) -> None:
        super().__init__(call, self._UNKNOWN)
        self.args = (text,)


class Matrix(NamedTuple):
    address: int
    element: str
    ld: int
    stride: int


class Cublas:
    """A handle that works on the device's own stream, and lasts as long as the process."""

    def __init__(self, device: "CudaDevice") -> None:
        self._device = device
        self._library = _load()
        self._handle = c_void_p()
        stream = c_void_p(int(device.stream))
        self._call("cublasCreate_v2", ctypes.byref(self._handle))
        self._call("cublasSetStream_v2", self._handle, stream)
        self._call("cublasSetMathMode", self._handle, c_int(_DISALLOW_REDUCED_PRECISION_REDUCTION))

    def gemm(
        self,
        operations: str,
        sizes: tuple[int, int, int],
        batch: int,
        matrices: tuple[Matrix, Matrix, Matrix],
        compute: str,
        scalars: tuple[bytes, bytes],
    ) -> None:
        """Enqueue C = α·op(A)·op(B) + β·C. ``operations`` is two letters, such as ``NT``."""
        batched = batch != 1
        a, b, c = (_matrix_arguments(matrix, batched) for matrix in matrices)
        alpha, beta = map(_aligned, scalars)
        self._call(
            "cublasGemmStridedBatchedEx" if batched else "cublasGemmEx",
            self._handle,
            *(c_int(_OPERATIONS[letter]) for letter in operations),
            *map(c_int, sizes),
            *(alpha, *a, *b, beta, *c),
            *([c_int(batch)] if batched else []),
            c_int(_COMPUTE_TYPES[compute]),
            c_int(_DEFAULT_ALGORITHM),
        )

    def _call(self, name: str, *arguments: Any) -> None:
        call(self._device, self._library, name, *arguments)


def call(device: "CudaDevice", library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    """Call a function of cuBLAS or cuBLASLt, and raise unless it succeeds."""
    device.call("cuCtxGetCurrent")  # Makes this device's context the current one.
    if status := getattr(library, name)(*arguments):
        text = f"{name} returned CUBLAS_STATUS_{_STATUSES.get(status, status)}"
        if status in _REFUSALS:
            raise _REFUSALS[status](text)
        device.synchronize()  # Raises the driver's own error, if there is one.
        raise CublasError(name, text)


def _load() -> ctypes.CDLL:
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    except (DynamicLibNotFoundError, OSError) as error:
        message = f"cannot load cuBLAS; install the cuda12 or cuda13 extra: {error}"
        raise CublasUnavailableError(message) from None


def _matrix_arguments(matrix: Matrix, batched: bool) -> list[Any]:
    place = [c_void_p(matrix.address), c_int(_DATA_TYPES[matrix.element]), c_int(matrix.ld)]
    return [*place, c_longlong(matrix.stride)] if batched else place


def _aligned(scalar: bytes) -> Any:
    """cuDoubleComplex is aligned to 16 bytes, as ``long double`` is."""
    return (ctypes.c_longdouble * 2).from_buffer_copy(scalar.ljust(32, b"\0"))
