"""The C signature of each core OpenCL function: the result, a space, and the parameters."""

from ctypes import c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from gpuconform.backends.opencl.table import FUNCTIONS

TYPES: dict[str, Any] = {
    "p": c_void_p,
    "i": c_int,
    "u": c_uint,
    "q": c_uint64,
    "z": c_size_t,
    "v": None,
}
SIGNATURES = {
    name: f"{function.result} {''.join(parameter.type for parameter in function.parameters)}"
    for name, function in FUNCTIONS.items()
}
