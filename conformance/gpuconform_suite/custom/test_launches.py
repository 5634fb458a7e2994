"""Each recorded OpenCL launch gives what it gave the user's program."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pytest

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.transcript import WrongElement
from gpuconform.checks import (
    Measure,
    NonconformanceError,
    OpenCLDevice,
    clause,
    note,
    require_memory,
    skip_for,
)
from gpuconform.custom.recordings import KernelLaunch, Memory, Program, Recording
from gpuconform.recording import tolerances
from gpuconform.recording.tolerances import Array
from gpuconform_suite.custom.recorded import Entry, entries

if TYPE_CHECKING:
    from gpuconform.backends.opencl.recorded import Replay

pytestmark = clause("The recording")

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
_KERNEL_LOCAL_MEM_SIZE = 0x11B2


@contextmanager
def where_it_fits(device: OpenCLDevice, launch: KernelLaunch) -> Iterator[None]:
    """A program writes its kernels for the device that it finds. Another may refuse them."""
    origin, handle = launch.origin, device.handle
    is_same_platform = handle.platform.name.strip() == origin.platform
    is_cpu = bool(handle.type & 2)
    if is_cpu != (origin.kind == "cpu") or not (is_cpu or is_same_platform):
        skip_for(f"the kind and maker of the {origin.name}, for which the launch was written")
    sizes = [memory.size for memory in launch.memories]
    require_memory(device, sum(sizes), max(sizes, default=0))
    if math.prod(launch.local_size or ()) > handle.max_work_group_size:
        skip_for(f"work-groups of {math.prod(launch.local_size or ())}")
    if any(m.type == "float64" for m in launch.memories) and "fp64" not in device.capabilities:
        skip_for("fp64")
    try:
        yield
    except DriverError as error:
        if error.status in _OF_FIT and not is_same_platform:
            skip_for(f"what {origin.platform} offers this launch: {error.call} gave {error.name}")
        raise


@lru_cache(8)
def built(device: OpenCLDevice, recording: Recording, program: bytes) -> Any:
    from gpuconform.backends.opencl.recorded import build

    return build(device, msgspec.json.decode(program, type=Program), recording.read)


def prepared(device: OpenCLDevice, entry: Entry[KernelLaunch]) -> tuple["Replay", list[Array]]:
    from gpuconform.backends.opencl.recorded import Replay

    launch, recording, api = entry.launch, entry.recording, device.api
    replay = Replay(device, launch, built(device, recording, msgspec.json.encode(launch.program)))
    used = api.number("clGetKernelWorkGroupInfo", replay.kernel, api.device, _KERNEL_LOCAL_MEM_SIZE)
    used = max(used, sum(each.size for each in launch.arguments if each.kind == "local"))
    if used > device.handle.local_mem_size:
        skip_for(f"{used} bytes of local memory")
    return replay, [
        np.frombuffer(recording.read(each.before), each.type) for each in launch.memories
    ]


def compare(actual: Array, expected: Array, memory: Memory, what: str) -> None:
    tolerance = memory.tolerance
    assert tolerance
    if tolerance.any_order:
        actual, expected, what = np.sort(actual), np.sort(expected), f"{what}, sorted"
    wrong = tolerances.wrong_elements(actual, expected, tolerance, memory.holds_integers_too)
    if (count := np.count_nonzero(wrong)) <= tolerance.outliers:
        return
    at = int(np.argmax(wrong))
    bound = float(tolerances.bounds(expected, tolerance, memory.holds_integers_too)[at])
    wanted = str(expected[at]) + f" ± {bound:.3g}" * bool(bound)
    error = NonconformanceError(
        "inaccurate" if bound else "wrong-value",
        f"{what}: {count} of {wrong.size} elements are wrong; "
        f"at [{at}]: expected {wanted}, got {actual[at]!s}",
        expected=wanted,
        actual=actual[at],
    )
    error.element = WrongElement(actual[at : at + 1], expected[at], bound or None)
    raise error.spanning(wrong)


# An empty list of parameters would show as a skipped check.
if ENTRIES := list(entries(KernelLaunch)):

    @pytest.mark.parametrize("entry", [each.as_check() for each in ENTRIES])
    def test_launch(opencl: OpenCLDevice, entry: Entry[KernelLaunch]) -> None:
        launch = entry.launch
        with where_it_fits(opencl, launch):
            replay, before = prepared(opencl, entry)
            results = replay.run(before)
        if launch.unjudged:
            pytest.skip(f"{launch.name} ran, but cannot be judged: {launch.unjudged}")
        for index, (memory, actual) in enumerate(zip(launch.memories, results, strict=True)):
            if memory.tolerance:
                expected = np.frombuffer(entry.recording.read(memory.after), memory.type)
                compare(actual, expected, memory, f"{launch.label(index)} of {launch.name}")
            else:
                note(launch.label(index), "not judged: it depends on order or on rounding")

    @pytest.mark.parametrize("entry", [each.as_benchmark() for each in ENTRIES])
    def test_launch_time(
        opencl: OpenCLDevice, entry: Entry[KernelLaunch], measure: Measure
    ) -> None:
        entry.note_share()
        with where_it_fits(opencl, entry.launch):
            replay, before = prepared(opencl, entry)
            # A kernel may take another time on its own results, or overrun a list that it fills.
            measure(replay.enqueue, unit="us", parameters={}, setup=lambda: replay.fill(before))
