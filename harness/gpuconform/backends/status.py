"""Drivers' status codes, and the errors that carry them."""

from gpuconform.errors import GpuconformError
from gpuconform.target import BackendRecord, backend_named, registry


def status_name(status: int, backend: str | None = None) -> str:
    """Name a status of a backend: by default, of the first that has such a code."""
    return _owner(status, backend).status_name(status)


def _owner(status: int, backend: str | None) -> BackendRecord:
    if backend:
        return backend_named(backend)
    records = list(registry().values())
    by_type = [record for record in records if record.statuses is type(status)]
    by_code = [record for record in records if record.has_status(status)]
    return (by_type or by_code or records)[0]


class DriverError(GpuconformError):
    """A driver call returned an error, which is kept as the driver gave it."""

    def __init__(self, call: str, status: int, log: str = "", backend: str | None = None) -> None:
        self.call = call
        self.status = int(status)
        self.log = log
        self.backend = _owner(status, backend).name
        self.name = status_name(status, self.backend)
        super().__init__(f"{call} returned {self.name} ({self.status})\n{log}".strip())

    @property
    def sticky(self) -> bool:
        """Whether every later call in this process will fail too."""
        return self.status in backend_named(self.backend).sticky

    @property
    def out_of_memory(self) -> bool:
        return self.status in backend_named(self.backend).out_of_memory

    @property
    def device_busy(self) -> bool:
        """Whether, from a new context, it means that another process holds the device."""
        return self.status in backend_named(self.backend).busy


class MemoryTakenError(GpuconformError):
    """We did not ask the driver for memory, since too little of it is free."""

    def __init__(self, nbytes: int) -> None:
        super().__init__(f"the device has too little free memory for {nbytes:,} more bytes")


class DriverUnavailableError(GpuconformError):
    """A driver, or the binding that reaches it, cannot be loaded."""


class ToolchainError(GpuconformError):
    """The host toolchain (NVRTC, cuBLAS) is missing or failed, which is no fault of the driver."""
