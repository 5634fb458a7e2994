"""The types of the ``opencl`` and ``cuda`` fixtures, which can be imported without a binding."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuconform.backends.cuda.device import CudaDevice
    from gpuconform.backends.opencl.device import OpenCLDevice
    from gpuconform.backends.opencl.kernel import OpenCLKernel
    from gpuconform.backends.opencl.stream import OpenCLStream
else:
    from gpuconform.backends import Kernel as OpenCLKernel
    from gpuconform.backends import KernelDevice as CudaDevice
    from gpuconform.backends import KernelDevice as OpenCLDevice
    from gpuconform.backends.runtime import Stream as OpenCLStream

__all__ = ["CudaDevice", "OpenCLDevice", "OpenCLKernel", "OpenCLStream"]
