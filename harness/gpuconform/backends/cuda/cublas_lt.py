"""cuBLASLt's matrix product, by each of the algorithms that it proposes for a problem."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from gpuconform.backends.buffer import Buffer
from gpuconform.backends.cuda import cublas, packages

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.cuda.memory import CudaBuffer

# cudaDataType_t by NumPy's names, and cublasComputeType_t.
_DATA_TYPES = {
    "float32": 0,
    "float16": 2,
    "int8": 3,
    "int32": 10,
    "bfloat16": 14,
    "float8_e4m3fn": 28,
    "float8_e5m2": 29,
}
_COMPUTE_32F, _COMPUTE_32I, _COMPUTE_32F_FAST_TF32 = 68, 72, 77
_DESC_TRANSA, _TRANSPOSED = 3, 1
_PREF_MAX_WORKSPACE_BYTES = 1
WORKSPACE_BYTES = 32 * 2**20
"""What NVIDIA recommends for Hopper and later."""


class Problem(NamedTuple):
    """D = AᵀB in column-major order, the one layout that every type supports.

    D is int32 for integers and float32 otherwise. Operands of float32 may be rounded to TF32.
    """

    a: str
    b: str
    m: int
    n: int
    k: int

    @property
    def output(self) -> str:
        return "int32" if self.a == "int8" else "float32"


class Algorithm(ctypes.Structure):
    """``cublasLtMatmulHeuristicResult_t``, which begins with the algorithm itself."""

    _fields_ = (
        ("algorithm", c_uint64 * 8),
        ("workspace_bytes", c_size_t),
        ("state", c_int),
        ("waves", c_float),
        ("reserved", c_int * 4),
    )


class Product:
    """A problem as cuBLASLt's descriptors. ``product`` makes one."""

    def __init__(self, device: "CudaDevice", problem: Problem, stack: ExitStack) -> None:
        self._device, self._problem, self._stack = device, problem, stack
        self._library = packages.load("cuBLASLt")
        self._handle = self._create("")
        compute = {"int8": _COMPUTE_32I, "float32": _COMPUTE_32F_FAST_TF32}.get(problem.a)
        self._operation = self._create(
            "MatmulDesc", compute or _COMPUTE_32F, _DATA_TYPES[problem.output]
        )
        self._set("MatmulDesc", self._operation, _DESC_TRANSA, c_int(_TRANSPOSED))
        self._a = self._layout(problem.a, problem.k, problem.m)
        self._b = self._layout(problem.b, problem.k, problem.n)
        self._d = self._layout(problem.output, problem.m, problem.n)
        self._workspace = device.allocate(WORKSPACE_BYTES)

    def algorithms(self, most: int) -> list[Algorithm]:
        """Return the proposals, best first. There are none where the problem is not supported."""
        preference = self._create("MatmulPreference")
        limit = c_uint64(WORKSPACE_BYTES)
        self._set("MatmulPreference", preference, _PREF_MAX_WORKSPACE_BYTES, limit)
        found, count = (Algorithm * most)(), c_int()
        problem = self._handle, self._operation, self._a, self._b, self._d, self._d
        try:
            self._call("MatmulAlgoGetHeuristic", *problem, preference, most, found, byref(count))
        except cublas.CublasUnavailableError:
            return []
        return [proposal for proposal in found[: count.value] if not proposal.state]

    def enqueue(self, algorithm: Algorithm, a: Buffer, b: Buffer, d: Buffer) -> None:
        scalar = c_int if self._problem.output == "int32" else c_float
        self._call(
            "Matmul",
            *(self._handle, self._operation, byref(scalar(1))),
            *(_address(a), self._a, _address(b), self._b, byref(scalar(0))),
            *(_address(d), self._d, _address(d), self._d, byref(algorithm)),
            *(_address(self._workspace), c_size_t(WORKSPACE_BYTES)),
            c_void_p(int(self._device.stream)),
        )

    def _layout(self, element: str, rows: int, columns: int) -> c_void_p:
        shape = c_uint64(rows), c_uint64(columns), c_int64(rows)
        return self._create("MatrixLayout", _DATA_TYPES[element], *shape)

    def _create(self, kind: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self._call(f"{kind}Create", byref(handle), *arguments)
        self._stack.callback(self._library[f"cublasLt{kind}Destroy"], handle)
        return handle

    def _set(self, kind: str, handle: c_void_p, attribute: int, value: Any) -> None:
        size = c_size_t(ctypes.sizeof(value))
        self._call(f"{kind}SetAttribute", handle, attribute, byref(value), size)

    def _call(self, name: str, *arguments: Any) -> None:
        cublas.call(self._device, self._library, f"cublasLt{name}", *arguments)


@contextmanager
def product(device: "CudaDevice", problem: Problem) -> Iterator[Product]:
    with ExitStack() as stack:
        yield Product(device, problem, stack)
        device.synchronize()


def _address(buffer: Buffer) -> c_void_p:
    return c_void_p(cast("CudaBuffer", buffer).pointer)
