"""The values of the table, named as in the headers, less ``CL_``."""

from gpuconform.backends.opencl.table import VALUES


def __getattr__(name: str) -> int:
    if name not in VALUES:
        raise AttributeError(f"OpenCL has no constant CL_{name}")
    return VALUES[name].value
