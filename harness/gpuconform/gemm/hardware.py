"""What selection knows of a device."""

from dataclasses import dataclass
from typing import Self

from gpuconform.backends import KernelDevice

UNKNOWN_ARCHITECTURE = "unknown"
_CPU_VECTOR_FLOATS = (4, 8, 16)
_RESERVED_PER_BLOCK = 1024


@dataclass(frozen=True, kw_only=True)
class Hardware:
    architecture: str
    """``sm_90`` on CUDA, ``gfx908`` on AMD, ``cpu256`` for a CPU with 256-bit vectors."""
    backend: str
    is_cpu: bool
    cores: int
    local_memory: int
    group_limit: int
    capabilities: frozenset[str]
    compute_capability: tuple[int, int] = (0, 0)
    """Zero except through CUDA."""
    opt_in_memory: int = 0
    """The dynamic shared memory that a block may ask for, from CUDA capability 8.0."""

    @classmethod
    def of(cls, device: KernelDevice) -> Self:
        description = device.description
        is_cuda = device.identity.backend == "cuda"
        return cls(
            architecture=_architecture(device),
            backend=device.identity.backend,
            is_cpu=device.identity.kind == "cpu",
            cores=description.core_count or 1,
            local_memory=description.shared_memory_per_block or 0,
            group_limit=description.threads_per_block_limit or 1,
            capabilities=device.capabilities,
            compute_capability=(is_cuda and description.cuda_compute_capability) or (0, 0),
            opt_in_memory=max((description.shared_memory_per_core or 0) - _RESERVED_PER_BLOCK, 0),
        )


def _architecture(device: KernelDevice) -> str:
    description = device.description
    if device.identity.backend == "cuda" and description.cuda_compute_capability:
        return "sm_{}{}".format(*description.cuda_compute_capability)
    if description.rocm_amdgpu_isa_version:
        return f"gfx{description.rocm_amdgpu_isa_version}"
    if device.identity.kind == "cpu":
        floats = device.queries().get("NATIVE_VECTOR_WIDTH_FLOAT")
        if floats in _CPU_VECTOR_FLOATS:
            return f"cpu{32 * floats}"
    return UNKNOWN_ARCHITECTURE
