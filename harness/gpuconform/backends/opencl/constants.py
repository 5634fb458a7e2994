"""The values of the table, named as in the headers, less ``CL_``."""

from gpuconform.backends.opencl.table import VALUES

globals().update({name: each.value for name, each in VALUES.items()})


def __getattr__(name: str) -> int:
    """This also gives a type checker the type of the names above."""
    raise AttributeError(f"OpenCL has no constant CL_{name}")
