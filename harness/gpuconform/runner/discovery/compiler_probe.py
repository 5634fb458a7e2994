"""Two kernels with which discovery tries the embedded PoCL's compiler."""

import math
from collections.abc import Sequence

import numpy as np

from gpuconform.backends import KernelDevice
from gpuconform.errors import GpuconformError
from gpuconform.loader import Source

# Far above any rounding error: a mismatched library returns other lanes, or garbage.
_TOLERANCE = 1e-3


def predefined(device: KernelDevice, macros: Sequence[str]) -> list[str]:
    """Return those of the macros that the device's compiler predefines."""
    tests = "".join(f"#ifdef {name}\nfound[{n}] = 1;\n#endif\n" for n, name in enumerate(macros))
    source = Source(f"KERNEL void macros(GLOBAL uchar *found) {{\n{tests}}}")
    found = device.upload(np.zeros(len(macros), np.uint8))
    device.kernel(source, "macros").launch_over(1, found)
    return [name for name, is_defined in zip(macros, found.read(), strict=True) if is_defined]


def require_wide_math(device: KernelDevice) -> None:
    """Raise unless built-in functions work on wide vectors. PoCL links only at the launch."""
    x = np.linspace(0.25, 1.25, 16, dtype=np.float32)
    out = device.upload(np.zeros(4 * x.size, np.float32))
    kernel = device.kernel(Source.from_fixture("wide_math.ocl"), "wide_math")
    kernel.launch_over(1, device.upload(x), out)
    expected = [x**x, np.exp(x[:8]), np.log(x[8:]), np.sin(x[:4]), np.cos(x[4:8])]
    expected += [np.tan(x[8:12]), np.sqrt(x[12:]), np.vectorize(math.erf)(x)]
    if not np.allclose(out.read(np.float32), np.concatenate(expected), _TOLERANCE, _TOLERANCE):
        raise GpuconformError("a kernel gave wrong results for math functions on wide vectors")
