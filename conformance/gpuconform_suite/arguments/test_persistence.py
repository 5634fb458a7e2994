"""Values are copied when set, belong to one kernel object, and persist across launches."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuconform.backends import ClStatus, DriverError, Kernel, KernelDevice
from gpuconform.checks import (
    Guarded,
    OpenCLDevice,
    assert_exact,
    clause,
    examples,
    made_of,
    observe,
    skip_for,
)
from gpuconform.checks.typed import OpenCLKernel
from gpuconform.device import Dim3, Launch
from gpuconform_suite.arguments.programs import PASSING

pytestmark = [
    clause("OpenCL API, Setting Kernel Arguments", cuda="CUDA Driver API, cuLaunchKernel"),
    made_of(PASSING),
]

K = TypeVar("K", bound=Kernel)
ONE_ITEM = Launch(Dim3(1), Dim3(1))
COLUMNS = ("small", "word", "lanes", "source")
OUT, ROW, FIRST_COLUMN, WORD = 0, 1, 2, 3


class Step(NamedTuple):
    kernel: int
    action: str
    """``launch``, or the parameter to set."""
    number: int


steps = st.builds(
    Step,
    st.integers(0, 1),
    st.sampled_from(["launch", "launch", *COLUMNS]),
    st.integers(0, 2**32 - 1),
)


class Modelled(Generic[K]):
    """A ``remember`` kernel, beside the row that its next launch must write."""

    def __init__(self, kernel: K, out: Guarded) -> None:
        self.kernel = kernel
        self.row = [0] * len(COLUMNS)
        self._sources: list[object] = []  # Launches that are still queued read them.
        self.kernel.set_argument(OUT, out.buffer)
        for column in COLUMNS:
            self.set(column, 0)

    def set(self, column: str, number: int) -> None:
        index = COLUMNS.index(column)
        self.row[index] = number % 256 if column == "small" else number
        lanes = [number ^ 7, 1, 2, 4] if column == "lanes" else [self.row[index]]
        value = np.array(lanes, np.uint8 if column == "small" else np.uint32)
        if column == "source":
            self._sources.append(source := self.kernel.device.upload(value) if number else None)
            self.kernel.set_argument(FIRST_COLUMN + index, source)
        else:
            self.kernel.set_argument(FIRST_COLUMN + index, value)
        value.fill(0xEB)

    def launch(self, row: int) -> list[int]:
        self.kernel.set_argument(ROW, np.uint32(row))
        self.kernel.enqueue(ONE_ITEM)
        return list(self.row)


@examples(smoke=8, standard=60, full=600)
@given(history=st.lists(steps, min_size=4, max_size=40))
def test_arguments_persist_across_launches(device: KernelDevice, history: list[Step]) -> None:
    """Launches are not waited for, so each must keep the values that it was enqueued with."""
    history = [*history, Step(0, "launch", 0), Step(1, "launch", 0)]
    launches = sum(step.action == "launch" for step in history)
    out = Guarded(device, np.uint32, (launches, len(COLUMNS)))
    kernels = [Modelled(device.load(device.spec_for(PASSING, "remember")), out) for _ in range(2)]
    expected: list[list[int]] = []
    for step in history:
        if step.action == "launch":
            expected.append(kernels[step.kernel].launch(len(expected)))
        else:
            kernels[step.kernel].set(step.action, step.number)
    assert_exact(out.read(), expected, f"each launch's {', '.join(COLUMNS)}")


def prepared(device: OpenCLDevice, word: int) -> tuple[Modelled[OpenCLKernel], Guarded]:
    out = Guarded(device, np.uint32, len(COLUMNS))
    model = Modelled(device.kernel(PASSING, "remember").program.kernel("remember"), out)
    model.kernel.unvalidated.set_arg(WORD, 4, np.uint32(word).tobytes())
    return model, out


def test_driver_copies_a_value_when_it_is_set(opencl: OpenCLDevice) -> None:
    model, out = prepared(opencl, 0xC0FFEE)
    model.launch(0)
    assert_exact(out.read(), [0, 0xC0FFEE, 0, 0], "the arguments, after their memory was cleared")


def test_refused_value_leaves_the_previous_one(opencl: OpenCLDevice) -> None:
    """The rule came with OpenCL 3.0; an earlier driver may unset the argument instead."""
    model, out = prepared(opencl, 0xC0FFEE)
    try:
        model.kernel.unvalidated.set_arg(WORD, 8, bytes(8))
    except DriverError:
        pass
    else:
        skip_for("a refusal of a wrong size")
    try:
        model.launch(0)
    except DriverError as error:
        if opencl.version >= (3, 0) or error.status != ClStatus.INVALID_KERNEL_ARGS:
            raise
        observe("previous_value", "unset")
    else:
        assert_exact(out.read(), [0, 0xC0FFEE, 0, 0], "the arguments after a refused call")
