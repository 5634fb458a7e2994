"""What the standard says about a call to ``clEnqueueNDRangeKernel``."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from gpuconform.device import Dim3
from gpuconform.kernel.faults import Fault, Version
from gpuconform.target.statuses import ClStatus

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class NDRange:
    """The shape of a launch as OpenCL takes it. ``None`` is a null pointer."""

    dimensions: int
    global_size: Sizes | None
    local_size: Sizes | None = None
    """If it is omitted, the kernel's required size is taken, or else the device picks one."""
    offset: Sizes | None = None


@dataclass(frozen=True, kw_only=True)
class LaunchState:
    """All that decides a launch, other than its shape."""

    version: Version
    axis_limits: Sizes
    """One for each dimension that the device has."""
    device_limit: int
    kernel_limit: int
    address_bits: int = 64
    required_group: Dim3 | None = None
    non_uniform: bool = False
    """Whether both the device and the program allow a last group that is smaller."""
    valid_kernel: bool = True
    built_for_device: bool = True
    same_context: bool = True
    arguments_specified: bool = True
    sub_buffers_aligned: bool = True
    images_fit: bool = True


def launch_faults(state: LaunchState, shape: NDRange) -> list[Fault]:
    """Return every rule that the launch breaks; none if it must succeed."""
    faults = list(_state_faults(state))
    if not 1 <= shape.dimensions <= len(state.axis_limits):
        return [*faults, Fault(ClStatus.INVALID_WORK_DIMENSION, "no such number of dimensions")]
    faults.extend(_global_faults(state, shape))
    group = shape.local_size
    if group is None and state.required_group:
        group = state.required_group[: shape.dimensions]
        if state.version <= (2, 0):  # Their own editions list this error, and the unified one not.
            reason = "the kernel requires a group size, and none is given"
            faults.append(Fault(ClStatus.INVALID_WORK_GROUP_SIZE, reason, mandatory=False))
    if group is not None:
        faults.extend(_limit_faults(state, group))
        faults.extend(_fit_faults(state, group, shape.global_size or ()))
    return faults


def _state_faults(state: LaunchState) -> Iterator[Fault]:
    conditions = (
        (state.valid_kernel, ClStatus.INVALID_KERNEL, "the kernel is not valid"),
        (state.built_for_device, ClStatus.INVALID_PROGRAM_EXECUTABLE, "not built for the device"),
        (state.same_context, ClStatus.INVALID_CONTEXT, "the queue is another context's"),
        (state.arguments_specified, ClStatus.INVALID_KERNEL_ARGS, "an argument is not set"),
        (state.sub_buffers_aligned, ClStatus.MISALIGNED_SUB_BUFFER_OFFSET, "a misaligned view"),
        (state.images_fit, ClStatus.INVALID_IMAGE_SIZE, "an image is too large for the device"),
    )
    return (Fault(status, reason) for holds, status, reason in conditions if not holds)


def _global_faults(state: LaunchState, shape: NDRange) -> Iterator[Fault]:
    sizes, largest = shape.global_size or (), 2**state.address_bits - 1
    if state.version < (2, 1) and not (sizes and all(sizes)):
        yield Fault(ClStatus.INVALID_GLOBAL_WORK_SIZE, "there is no work-item")
    if max(sizes, default=0) > largest:
        yield Fault(ClStatus.INVALID_GLOBAL_WORK_SIZE, "the size overflows the device's size_t")
    if shape.offset is None:
        return
    if state.version < (1, 1):
        yield Fault(ClStatus.INVALID_GLOBAL_OFFSET, "OpenCL 1.0 takes no offset")
    if any(size + offset > largest for size, offset in zip(sizes, shape.offset, strict=False)):
        yield Fault(ClStatus.INVALID_GLOBAL_OFFSET, "size and offset overflow the device's size_t")


def _limit_faults(state: LaunchState, group: Sizes) -> Iterator[Fault]:
    items = math.prod(group)
    if any(size > limit for size, limit in zip(group, state.axis_limits, strict=False)):
        yield Fault(ClStatus.INVALID_WORK_ITEM_SIZE, "an axis of the group is above its limit")
    if items == 0:
        yield Fault(ClStatus.INVALID_WORK_GROUP_SIZE, "the group is empty", state.version >= (3, 1))
    if items > state.kernel_limit:
        # OpenCL 1.x names the device's limit here, and later versions the kernel's.
        mandatory = items > state.device_limit or state.version >= (2, 0)
        yield Fault(ClStatus.INVALID_WORK_GROUP_SIZE, "the group is above its limit", mandatory)


def _fit_faults(state: LaunchState, group: Sizes, grid: Sizes) -> Iterator[Fault]:
    if state.required_group not in (None, Dim3(*group[:3])):
        yield Fault(ClStatus.INVALID_WORK_GROUP_SIZE, "the kernel requires another group size")
    ragged = any(part and whole % part for part, whole in zip(group, grid, strict=False))
    if ragged and not state.non_uniform:
        yield Fault(ClStatus.INVALID_WORK_GROUP_SIZE, "the group does not divide the grid")
