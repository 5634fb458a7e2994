"""Which of a driver's raw queries state a feature, and the capability that stands for each."""

import re
from collections.abc import Mapping

CAPABILITY_OF = {
    "CAN_MAP_HOST_MEMORY": "mapped_host_memory",
    "CLUSTER_LAUNCH": "clusters",
    "CONCURRENT_KERNELS": "concurrent_kernels",
    "CONCURRENT_MANAGED_ACCESS": "concurrent_managed_access",
    "COOPERATIVE_LAUNCH": "cooperative_launch",
    "MANAGED_MEMORY": "managed_memory",
    "MEMORY_POOLS_SUPPORTED": "memory_pools",
    "STREAM_PRIORITIES_SUPPORTED": "stream_priorities",
    "UNIFIED_ADDRESSING": "unified_addressing",
    "VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED": "virtual_memory",
}
"""The CUDA attributes that checks can ask for by a capability's name."""

_NAMED = CAPABILITY_OF | {
    "ECC_ENABLED": "ecc",
    "ERROR_CORRECTION_SUPPORT": "ecc",
    "GENERIC_ADDRESS_SPACE_SUPPORT": "__opencl_c_generic_address_space",
    "IMAGE_SUPPORT": "images",
    "NON_UNIFORM_WORK_GROUP_SUPPORT": "non_uniform_groups",
    "PIPE_SUPPORT": "__opencl_c_pipes",
    "VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED": "virtual_memory",
    "WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT": "__opencl_c_work_group_collective_functions",
}
_UNMARKED = {
    "COMPILER_AVAILABLE",
    "DIRECT_MANAGED_MEM_ACCESS_FROM_HOST",
    "DOUBLE_FP_CONFIG",
    "GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS",
    "GPU_OVERLAP",
    "HALF_FP_CONFIG",
    "LINKER_AVAILABLE",
    "MEM_DECOMPRESS_ALGORITHM_MASK",
    "PAGEABLE_MEMORY_ACCESS",
    "QUEUE_ON_HOST_PROPERTIES",
    "SINGLE_FP_CONFIG",
    "UNIFIED_FUNCTION_POINTERS",
}


def feature_of(query: str) -> str | None:
    """Name the feature that a query's flag or bits state, or return ``None`` for other queries.

    The rule goes by the name, so that it also holds for attributes that are newer than we are.
    """
    if query.endswith("_V1") or query.startswith("ONLY_PARTIAL_"):
        return None  # NVIDIA withdrew the first kind, and losing the second is a gain.
    is_marked = "SUPPORT" in query or query.startswith("CAN_") or query.endswith("_CAPABILITIES")
    return _NAMED.get(query, query if is_marked or query in _UNMARKED else None)


SERIALISING = {
    "CUDA_LAUNCH_BLOCKING": ("nvidia", r"0*[1-9].*"),
    "CUDA_DEVICE_MAX_CONNECTIONS": ("nvidia", "1"),
    "AMD_SERIALIZE_KERNEL": ("amd", "[123]"),
    "AMD_SERIALIZE_COPY": ("amd", "[123]"),
    "GPU_MAX_HW_QUEUES": ("amd", "1"),
    "HIP_LAUNCH_BLOCKING": ("amd", r"0*[1-9].*"),
    "MakeEachEnqueueBlocking": ("intel", "1"),
}
"""Variables under which commands run in the order of the calls, whatever events and streams say:
each with its driver family, and a pattern of the values that do so."""


def serialised_by(family: str, variables: Mapping[str, str]) -> list[str]:
    """Return the settings under which no check of a family's ordering could fail."""
    return [
        f"{name}={variables[name]}"
        for name, (driver, values) in SERIALISING.items()
        if driver == family and re.fullmatch(values, variables.get(name, "").strip())
    ]


FIXED_LIMITS = {
    "block_dim_limit",
    "device_address_bits",
    "parameter_bytes_limit",
    "registers_per_block_limit",
    "registers_per_core_limit",
    "shared_memory_per_block",
    "shared_memory_per_core",
    "thread_dim_limit",
    "threads_per_block_limit",
    "threads_per_core_limit",
}
# Drivers derive these from the memory that is left after their own reservations.
WANDERING_LIMITS = {
    "allocation_size_limit",
    "constant_memory_size",
    "device_memory_size",
    "IMAGE_MAX_BUFFER_SIZE",
    "MAX_GLOBAL_VARIABLE_SIZE",
}
# The driver's own queries that the description does not repeat, by how their names begin.
_QUERIED_LIMITS = (
    "IMAGE2D_MAX_",
    "IMAGE3D_MAX_",
    "IMAGE_MAX_ARRAY_SIZE",
    "MAX_ACCESS_POLICY_WINDOW_SIZE",
    "MAX_BLOCKS_PER_MULTIPROCESSOR",
    "MAX_CONSTANT_ARGS",
    "MAX_READ_IMAGE_ARGS",
    "MAX_SAMPLERS",
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "MAX_WRITE_IMAGE_ARGS",
    "MAXIMUM_SURFACE",
    "MAXIMUM_TEXTURE",
)


def is_limit(name: str) -> bool:
    named = name == "core_count" or name in FIXED_LIMITS or name in WANDERING_LIMITS
    return named or name.startswith(_QUERIED_LIMITS)
