"""The single-use builder of a device description."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Generic, Self, TypeVar

from gpuconform.device.description import DeviceDescription
from gpuconform.device.geometry import Dim3
from gpuconform.errors import GpuconformError

T = TypeVar("T")


class BuilderError(GpuconformError):
    """A description builder was used after it had built, or given an unknown field."""


class _Setter(Generic[T]):
    """Named ``set_<field>``, a chainable method that sets that field."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._field = name.removeprefix("set_")

    def __get__(
        self, builder: "DescriptionBuilder", owner: type
    ) -> Callable[[T | None], "DescriptionBuilder"]:
        return lambda value: builder.set(**{self._field: value})


class DescriptionBuilder:
    """Collects fields, none of them mandatory, and builds one description."""

    set_device_vendor = _Setter[str]()
    set_platform_version = _Setter[str]()
    set_driver_version = _Setter[str]()
    set_runtime_version = _Setter[str]()
    set_name = _Setter[str]()
    set_pci_bus_id = _Setter[str]()
    set_thread_dim_limit = _Setter[Dim3]()
    set_block_dim_limit = _Setter[Dim3]()
    set_threads_per_core_limit = _Setter[int]()
    set_threads_per_block_limit = _Setter[int]()
    set_threads_per_warp = _Setter[int]()
    set_registers_per_core_limit = _Setter[int]()
    set_registers_per_block_limit = _Setter[int]()
    set_device_address_bits = _Setter[int]()
    set_device_memory_size = _Setter[int]()
    set_memory_bandwidth = _Setter[int]()
    set_shared_memory_per_core = _Setter[int]()
    set_shared_memory_per_block = _Setter[int]()
    set_clock_rate_ghz = _Setter[float]()
    set_cuda_compute_capability = _Setter[tuple[int, int]]()
    set_rocm_amdgpu_isa_version = _Setter[str]()
    set_numa_node = _Setter[int]()
    set_core_count = _Setter[int]()
    set_ecc_enabled = _Setter[bool]()
    set_constant_memory_size = _Setter[int]()
    set_parameter_bytes_limit = _Setter[int]()
    set_allocation_size_limit = _Setter[int]()
    set_cache_size = _Setter[int]()

    def __init__(self) -> None:
        self._values: dict[str, Any] | None = {}

    def set(self, **values: Any) -> Self:
        """Set fields by name, and return the builder."""
        unknown = values.keys() - {field.name for field in fields(DeviceDescription)}
        if unknown:
            raise BuilderError(f"a device description has no field {', '.join(sorted(unknown))}")
        self._pending().update(values)
        return self

    def build(self) -> DeviceDescription:
        description = DeviceDescription(**self._pending())
        self._values = None
        return description

    def _pending(self) -> dict[str, Any]:
        if self._values is None:
            raise BuilderError("this builder has already built its description")
        return self._values
