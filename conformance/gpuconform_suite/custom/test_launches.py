"""Each recorded launch gives what it gave the user's program."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest

from gpuconform.backends.interface import KernelDevice
from gpuconform.backends.transcript import WrongElement
from gpuconform.checks import Measure, NonconformanceError, backends, clause, note, require_memory
from gpuconform.custom.recordings import CudaLaunch, Launch, Memory
from gpuconform.recording import tolerances
from gpuconform.recording.replays import Replay
from gpuconform.recording.tolerances import Array
from gpuconform_suite.custom.fitting import on_cuda, on_opencl
from gpuconform_suite.custom.recorded import Entry, entries

pytestmark = clause("The recording")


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
    error.element = WrongElement(actual[at : at + 1], expected[at].item(), bound or None)
    raise error.spanning(wrong)


@contextmanager
def replayed(device: KernelDevice, entry: Entry[Any]) -> Iterator[tuple[Replay, list[Array]]]:
    """Give the launch's replay, and the memory that it starts from."""
    launch, read = entry.launch, entry.recording.read
    sizes = [memory.size for memory in launch.memories]
    require_memory(device, sum(sizes), max(sizes, default=0))
    prepared: Any = on_cuda if isinstance(launch, CudaLaunch) else on_opencl
    with prepared(device, launch, entry.recording) as replay:
        yield replay, [np.frombuffer(read(each.before), each.type) for each in launch.memories]


def placed(entry: Entry[Launch]) -> pytest.MarkDecorator:
    return backends("cuda" if isinstance(entry.launch, CudaLaunch) else "opencl")


# An empty list of parameters would show as a skipped check.
if ENTRIES := list(entries(Launch)):

    @pytest.mark.parametrize("entry", [each.as_check(placed(each)) for each in ENTRIES])
    def test_launch(device: KernelDevice, entry: Entry[Launch]) -> None:
        launch = entry.launch
        with replayed(device, entry) as (replay, before):
            results = replay.run(before)
        if launch.unjudged:
            pytest.skip(f"{launch.name} ran, but cannot be judged: {launch.unjudged}")
        for index, (memory, actual) in enumerate(zip(launch.memories, results, strict=True)):
            if memory.tolerance:
                expected = np.frombuffer(entry.recording.read(memory.after), memory.type)
                compare(actual, expected, memory, f"{launch.label(index)} of {launch.name}")
            else:
                note(launch.label(index), "not judged: it varies between replays")

    @pytest.mark.parametrize("entry", [each.as_benchmark(placed(each)) for each in ENTRIES])
    def test_launch_time(device: KernelDevice, entry: Entry[Launch], measure: Measure) -> None:
        entry.note_share()
        with replayed(device, entry) as (replay, before):
            # A kernel may take another time on its own results, or overrun a list that it fills.
            measure(replay.enqueue, unit="us", parameters={}, setup=lambda: replay.fill(before))
