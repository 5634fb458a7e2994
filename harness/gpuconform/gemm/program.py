"""A solution's program on one device: from a library's code object, or else from source."""

from pathlib import Path

from gpuconform.backends import DriverError, Kernel, KernelDevice
from gpuconform.errors import InputError
from gpuconform.gemm.invocations import MAIN_KERNEL
from gpuconform.loader import MultiKernelLoaderSpec, Source


class SolutionProgram:
    def __init__(self, device: KernelDevice, source: Source, code_object: Path | None) -> None:
        self.device = device
        self.source = source
        self.origin = "generated source, for want of a code object"
        self._specs: dict[str, MultiKernelLoaderSpec] = {}
        self._shared: dict[str, Kernel] = {}
        self._code_object = code_object
        if code_object:
            self._try_code_object(code_object.name)

    def shared_kernel(self, name: str) -> Kernel:
        """Return the kernel object whose arguments every caller sets anew."""
        if name not in self._shared:
            self._shared[name] = self.new_kernel(name)
        return self._shared[name]

    def new_kernel(self, name: str) -> Kernel:
        if name not in self._specs:
            self._specs[name] = self._spec(name)
        return self.device.load(self._specs[name])

    def binary(self) -> bytes:
        """Return the driver's compiled form of the source, to be kept as a code object."""
        spec = self.device.spec_for(self.source, MAIN_KERNEL)
        candidate = next(self.device.candidates(spec))
        return self.device.build(candidate.format, candidate.read(), spec.options).binary()

    def _spec(self, name: str) -> MultiKernelLoaderSpec:
        if self._code_object is None:
            return self.device.spec_for(self.source, name)
        spec = MultiKernelLoaderSpec(name).add_cuda_cubin_on_disk(self._code_object)
        return spec.add_opencl_binary_on_disk(self._code_object)

    def _try_code_object(self, file_name: str) -> None:
        """A driver may refuse what another version compiled, which is no reason to stop."""
        try:
            self.shared_kernel(MAIN_KERNEL)
            self.origin = f"code object {file_name}"
        except (DriverError, InputError) as error:
            self.origin = f"generated source, since code object {file_name} failed: {error}"
            self._code_object = None
            self._specs.clear()
