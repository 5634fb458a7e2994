"""Lost capabilities and lowered limits."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gpuconform.report.model import DeviceInfo
from gpuconform.report.verdict import Code, Effect, Reason

if TYPE_CHECKING:
    from gpuconform.verdict.matching import Earlier

_FIXED_LIMITS = {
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
_WANDERING_LIMITS = {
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
    "MAX_BLOCKS_PER_MULTIPROCESSOR",
    "MAX_CONSTANT_ARGS",
    "MAX_READ_IMAGE_ARGS",
    "MAX_SAMPLERS",
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
    "MAX_WRITE_IMAGE_ARGS",
    "MAXIMUM_SURFACE",
    "MAXIMUM_TEXTURE",
)
_CAPABILITY_BITS = ("SINGLE_FP_CONFIG", "DOUBLE_FP_CONFIG", "SVM_CAPABILITIES")


def is_limit(name: str) -> bool:
    named = name == "core_count" or name in _FIXED_LIMITS or name in _WANDERING_LIMITS
    return named or name.startswith(_QUERIED_LIMITS)


def losses(earlier: "Earlier", new: DeviceInfo, tolerance: float) -> Iterator[Reason]:
    """Yield what the driver took away. What a CPU offers also depends on the machine."""
    old = earlier.report.device
    if new.kind == "cpu" and old.model != new.model:
        return
    for name, text in _lost_capabilities(old, new):
        yield Reason(Code.CAPABILITY_LOST, Effect.NO_GO, text, new.id, f"capability.{name}")
    if new.backend == "host":
        return
    own_resources = new.kind != "cpu" or earlier.same_machine
    before, after = old.queries | old.description, new.queries | new.description
    for name in sorted(name for name in before if before[name] != after.get(name)):
        wanders = name in _WANDERING_LIMITS
        if not is_limit(name) or not (own_resources or name in _FIXED_LIMITS):
            continue
        if _is_lower(after.get(name), before[name], 0):
            text, effect = (
                f"the limit {name} fell from {before[name]} to {after[name]}",
                Effect.NO_GO,
            )
            if wanders and isinstance(after[name], int):
                text += f", by {1 - after[name] / before[name]:.1%}"
            if wanders and not _is_lower(after[name], before[name], tolerance):
                text, effect = f"{text}, within the memory_tolerance", Effect.WARNING
            yield Reason(Code.LIMIT_LOWERED, effect, text, new.id, f"limit.{name}")


def _lost_capabilities(old: DeviceInfo, new: DeviceInfo) -> Iterator[tuple[str, str]]:
    for name in sorted(set(old.capabilities) - set(new.capabilities)):
        yield name, f"the capability {name} is gone"
    for name in _CAPABILITY_BITS:
        before, after = old.queries.get(name), new.queries.get(name)
        if isinstance(before, int) and isinstance(after, int) and before & ~after:
            yield name, f"{name} lost the bits {before & ~after:#x}"


def _is_lower(after: Any, before: Any, tolerance: float) -> bool:
    if isinstance(after, list | tuple) and isinstance(before, list | tuple):
        return any(_is_lower(a, b, tolerance) for a, b in zip(after, before, strict=False))
    return isinstance(after, int) and isinstance(before, int) and after < before * (1 - tolerance)
