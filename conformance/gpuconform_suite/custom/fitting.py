"""Putting a recorded launch on a device, where it fits."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import msgspec

from gpuconform.backends import ClStatus, DriverError
from gpuconform.checks import CudaDevice, OpenCLDevice, skip_for
from gpuconform.custom.recordings import CudaLaunch, KernelLaunch, Program, Recording
from gpuconform.recording.replays import Replay
from gpuconform.target.statuses import CuStatus

_OF_FIT = (
    ClStatus.BUILD_PROGRAM_FAILURE,
    ClStatus.COMPILE_PROGRAM_FAILURE,
    ClStatus.IMAGE_FORMAT_NOT_SUPPORTED,
    ClStatus.INVALID_BUILD_OPTIONS,
    ClStatus.INVALID_IMAGE_SIZE,
    ClStatus.INVALID_OPERATION,
    ClStatus.INVALID_WORK_GROUP_SIZE,
    ClStatus.INVALID_WORK_ITEM_SIZE,
    ClStatus.MISALIGNED_SUB_BUFFER_OFFSET,
    ClStatus.OUT_OF_RESOURCES,
)
_OF_ARCHITECTURE = (
    CuStatus.INVALID_PTX,
    CuStatus.INVALID_VALUE,
    CuStatus.LAUNCH_OUT_OF_RESOURCES,
    CuStatus.NO_BINARY_FOR_GPU,
)
_COOPERATIVE_LAUNCH_TOO_LARGE = 720
_KERNEL_LOCAL_MEM_SIZE = 0x11B2


@contextmanager
def on_opencl(device: OpenCLDevice, launch: KernelLaunch, recording: Recording) -> Iterator[Replay]:
    """A program writes its kernels for the device that it finds. Another may refuse them."""
    from gpuconform.backends.opencl import recorded

    origin, handle, api = launch.origin, device.handle, device.api
    is_same_platform = handle.platform.name.strip() == origin.platform
    is_cpu = bool(handle.type & 2)
    if is_cpu != (origin.kind == "cpu") or not (is_cpu or is_same_platform):
        skip_for(f"the kind and maker of the {origin.name}, for which the launch was written")
    if math.prod(launch.local_size or ()) > handle.max_work_group_size:
        skip_for(f"work-groups of {math.prod(launch.local_size or ())}")
    if any(m.type == "float64" for m in launch.memories) and "fp64" not in device.capabilities:
        skip_for("fp64")
    try:
        program = _built(device, recording, msgspec.json.encode(launch.program))
        replay = recorded.Replay(device, launch, program)
        used = api.number(
            "clGetKernelWorkGroupInfo", replay.kernel, api.device, _KERNEL_LOCAL_MEM_SIZE
        )
        used = max(used, sum(each.size for each in launch.arguments if each.kind == "local"))
        if used > handle.local_mem_size:
            skip_for(f"{used} bytes of local memory")
        yield replay
    except DriverError as error:
        if error.status in _OF_FIT and not is_same_platform:
            skip_for(f"what {origin.platform} offers this launch: {error.call} gave {error.name}")
        raise


@contextmanager
def on_cuda(device: CudaDevice, launch: CudaLaunch, recording: Recording) -> Iterator[Replay]:
    from gpuconform.backends.cuda import recorded

    origin = launch.origin
    try:
        yield recorded.Replay(launch, recorded.build(device, recording.read(launch.code)))
    except DriverError as error:
        is_other = recorded.architecture(device) != origin.platform
        is_smaller = error.status == _COOPERATIVE_LAUNCH_TOO_LARGE
        is_smaller &= not recorded.is_model_of(device, origin)
        if is_smaller or (is_other and error.status in _OF_ARCHITECTURE):
            skip_for(f"what the {origin.name} offers this launch: {error.call} gave {error.name}")
        raise


@lru_cache(8)
def _built(device: OpenCLDevice, recording: Recording, program: bytes) -> Any:
    from gpuconform.backends.opencl.recorded import build

    return build(device, msgspec.json.decode(program, type=Program), recording.read)
